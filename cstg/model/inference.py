"""Gates, predictions and slopes of one trained model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cstg.model.layout import Architecture
from cstg.model.network import Network, standardise
from cstg.model.records import InputColumns, context_input

_BLOCK = 4096


@dataclass(frozen=True)
class Model:
    """`hard` models predict from their selected features alone; others multiply by μ, as the paper does."""

    architecture: Architecture
    params: np.ndarray
    inputs: InputColumns
    y_centre: float
    y_scale: float
    hard: bool

    @cached_property
    def _network(self) -> Network:
        # In double precision, a row's prediction does not depend on the rows that come with it.
        return Network(self.architecture, torch.tensor(self.params).double()[None])

    def _hyper(self, z: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        return self._network.hyper(torch.tensor(context_input(z)).double()[None])

    def gates(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z (K, q) -> μ and the weights, each (K, D)."""
        mu, weight, _ = self._hyper(z)
        return mu[0].float().numpy(), weight[0].float().numpy()

    def _blocks(self, x: np.ndarray, z: np.ndarray) -> Iterator[tuple[Tensor, np.ndarray]]:
        centre, scale = torch.tensor(self.inputs.centre), torch.tensor(self.inputs.scale)
        for start in range(0, max(len(x), 1), _BLOCK):
            block = x[start : start + _BLOCK].take(self.inputs.columns, axis=1)
            yield standardise(torch.from_numpy(block), centre, scale).double(), z[start : start + _BLOCK]

    def _predictor(self, x: Tensor, z: np.ndarray) -> Tensor:
        """Standardised x (n, p) -> values, logits, log rates or log hazards (n, outputs)."""
        mu, weight, intercept = self._hyper(z)
        factor = weight * (self._network.hardened(mu) if self.hard else mu)
        gate_of = torch.tensor(self.inputs.gate_of).long()[None]
        output = self._network.predict(x[None], factor, gate_of, intercept)[0]
        return output / self.y_scale + self.y_centre

    def _linked(self, output: Tensor) -> Tensor:
        """That predictor -> values, rates or log hazards (n, 1), or the classes' probabilities (n, classes)."""
        if self.architecture.classes == 0:
            return output.exp() if self.architecture.loss == "count" else output
        if self.architecture.classes == 2:
            return torch.cat([-output, output], dim=1).sigmoid()
        return output.softmax(1)

    def predict(self, x: np.ndarray, z: np.ndarray, offset: np.ndarray | None = None) -> np.ndarray:
        """Predict the target of some rows.

        Parameters
        ----------
        x : ndarray of shape (n, P), float32
            All of the table's columns, unscaled.
        z : ndarray of shape (n, q)
            The encoded context.
        offset : ndarray of shape (n, outputs), optional
            Added to the linear predictor.

        Returns
        -------
        ndarray of shape (n, 1) or (n, classes)
            Values, rates or log hazards, or the classes' probabilities.
        """
        predictor = torch.cat([self._predictor(*block) for block in self._blocks(x, z)])
        return self._linked(predictor if offset is None else predictor + torch.tensor(offset)).numpy()

    def slopes(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """(n, outputs, p): how the value or probability moves with each standardised column."""
        parts = []
        with torch.enable_grad():
            for block, contexts in self._blocks(x, z):
                prediction = self._linked(self._predictor(block.requires_grad_(), contexts))
                outputs = prediction.sum(0)[-self.architecture.outputs :]
                slopes = [torch.autograd.grad(output, block, retain_graph=True)[0] for output in outputs]
                parts.append(torch.stack(slopes, dim=1).float().numpy())
        return np.concatenate(parts)
