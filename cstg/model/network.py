"""The c-STG forward pass for M stacked models: one batched product a layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cstg.model.layout import SIGMA, Architecture, Role
from cstg.model.records import CLIP

WIDEST_LOG_RISK = 60.0  # as in the kernel's bounded_exp


class Network:
    """A view of `params` (M, size) as layers."""

    def __init__(self, architecture: Architecture, params: Tensor) -> None:
        self.architecture = architecture
        layers = architecture.layers
        sizes = [size for one in layers for size in (one.bias_start - one.start, one.end - one.bias_start)]
        parts = params.split(sizes, dim=1)
        self._layers: dict[Role, list[tuple[Tensor, Tensor]]] = {}
        for layer, matrix, bias in zip(layers, parts[::2], parts[1::2], strict=True):
            matrix = matrix.unflatten(1, layer.shape)
            matrix = matrix.mT if layer.narrow else matrix
            pair = matrix[:, : layer.inputs, : layer.outputs], bias[:, None, : layer.outputs]
            self._layers.setdefault(layer.role, []).append(pair)

    def _apply(self, role: Role, values: Tensor) -> Tensor:
        for matrix, bias in self._layers.get(role, ()):
            values = product(values, matrix) + bias
            if role in ("trunk", "hidden"):
                values = values.relu()
        return values

    def hyper(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """z (M, U, q) -> gates μ (M, U, D), weights (M, U, D) and intercepts (M, U, outputs)."""
        shape = self.architecture
        trunk = self._apply("trunk", z)
        mu = self._apply("gate", trunk).sigmoid()
        weight = self._apply("weight", trunk) if shape.weighted else torch.ones_like(mu)
        if shape.intercept:
            return mu, weight, self._apply("intercept", trunk)
        return mu, weight, mu.new_zeros(*mu.shape[:2], shape.outputs)

    def hardened(self, mu: Tensor) -> Tensor:
        """The gates without noise: shut up to μ = 0.5, and then 1, or 2μ - 1 if they are graded."""
        return (2 * mu - 1).relu() if self.architecture.graded else (mu > 0.5).to(mu.dtype)

    def predict(self, gated: Tensor, intercept: Tensor) -> Tensor:
        """x times its gates and weights (M, B, p) -> values or logits (M, B, outputs)."""
        return self._apply("output", self._apply("hidden", gated)) + intercept

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        """output (M, B, outputs), y (M, B) -> the loss of each row (M, B)."""
        if self.architecture.classes == 0:
            return (output[..., 0] - y).square()
        if self.architecture.classes == 2:
            return F.binary_cross_entropy_with_logits(output[..., 0], y, reduction="none")
        return -output.log_softmax(2).gather(2, y.long()[..., None])[..., 0]


def product(a: Tensor, b: Tensor) -> Tensor:
    """(M, i, k) @ (M, k, j).

    With a size of 1, this or its gradient is an outer product, which on CUDA torch gives to Triton. That needs a C
    compiler on the worker, so such products are written out.
    """
    if 1 in (*a.shape[1:], b.shape[2]):
        return (a[..., None] * b[:, None]).sum(2)
    return a @ b


class Spread:
    """Gives each column the factor of its gate, which is `gate_of` (M, p) among so many `gates`.

    The gradient of a plain gather is summed in no fixed order on CUDA. Here the columns are sorted by gate, and each
    adds its neighbour 1, 2, 4 and more places on, if that has the same gate, until the first holds the sum.
    """

    def __init__(self, gate_of: Tensor, gates: int) -> None:
        self.gate_of, self.needed = gate_of[:, None], gate_of.shape[1] != gates
        ordered, order = gate_of.sort(dim=1, stable=True)
        wanted = torch.arange(gates, device=gate_of.device).repeat(len(gate_of), 1)
        first = torch.searchsorted(ordered, wanted).clamp(max=gate_of.shape[1] - 1)
        self.order, self.first = order[:, None], first[:, None]
        self.has_columns = (ordered.gather(1, first) == wanted)[:, None]
        self.alike: dict[int, Tensor] = {}
        shift = 1
        while (alike := ordered[:, shift:] == ordered[:, :-shift]).any():
            self.alike[shift] = alike[:, None]
            shift *= 2

    def __call__(self, factor: Tensor) -> Tensor:
        """(M, B, D) -> (M, B, p)."""
        return _Spreading.apply(factor, self) if self.needed else factor


class _Spreading(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, factor: Tensor, spread: Spread) -> Tensor:
        context.spread = spread
        return factor.take_along_dim(spread.gate_of, 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        sums = gradient.take_along_dim(context.spread.order, 2)
        for shift, alike in context.spread.alike.items():
            sums = sums + F.pad(sums[..., shift:] * alike, (0, shift))
        return sums.take_along_dim(context.spread.first, 2) * context.spread.has_columns, None


def count_loss(log_rate: Tensor, y: Tensor, dispersion: Tensor) -> Tensor:
    """log_rate (M, B), counts and exposures y (M, B, 2), dispersion (M, 1) -> each row's loss, less a constant."""
    log_odds = log_rate + (dispersion * y[..., 1]).log()
    return 2 * (y[..., 0] * F.softplus(-log_odds) + F.softplus(log_odds) / dispersion)


def cox_loss(log_hazard: Tensor, y: Tensor) -> Tensor:
    """log_hazard (M, B) and times, events and strata y (M, B, 3) -> each row's loss among its member's B rows.

    Another event at the same time is at risk by half, which is close to Efron's rule. A fourth column of y
    has the time after which a row is at risk.
    """
    time, event, stratum, *entry = y.unbind(2)
    at_risk = (1 + (time[:, None] - time[..., None]).sign()) / 2 * (stratum[:, None] == stratum[..., None])
    if entry:
        at_risk = at_risk * (entry[0][:, None] < time[..., None])
    log_risk = (log_hazard - log_hazard.detach().amax(1, keepdim=True)).clamp(min=-WIDEST_LOG_RISK)
    risk = log_risk.exp()
    return 2 * event * (((at_risk * risk[:, None]).sum(2) + risk / 2).log() - log_risk)


def standardise(x: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    """What the predictor sees of raw values: a missing one becomes 0, and a wild one is cut."""
    return ((x - centre) * scale).nan_to_num(0.0).clamp(-CLIP, CLIP)


def expected_cost(mu: Tensor, costs: Tensor) -> Tensor:
    """μ (M, U, D) and costs (M, 1, D) -> (M, U) the expected cost of the gates that the noise leaves open."""
    return (costs * torch.special.ndtr(mu / SIGMA)).sum(-1)
