"""The torch engine: all members step at once, and on CUDA the step is replayed as a graph."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cstg import native
from cstg.messages import progress
from cstg.model.devices import DeviceState, is_out_of_memory, on_device, put, shared
from cstg.model.engine import BETA1, BETA2, Stage, draws, noise_ring
from cstg.model.launch import VALIDATION_BLOCK
from cstg.model.layout import Architecture
from cstg.model.network import Network, Spread, count_loss, cox_loss, expected_cost, product, standardise
from cstg.model.records import Member, TrainingData

_DRAWN_STEPS = 100  # steps whose draws are made at once
_LONG_BLOCK = 256  # validation rows that are scored together, where they make no risk sets
_capturing = {"cuda"}  # the kinds of device on which no capture has failed in this process


class StackedEngine(DeviceState):
    """The Engine in plain torch. It builds a new stack whenever some members have stopped."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: str
    ) -> None:
        super().__init__(len(members), architecture.size, device)
        self._shared = architecture, table
        self._members = members
        self._stack: _Stack | None = None
        self._active: tuple[int, ...] = ()

    def _stack_of(self, active: Sequence[int]) -> "_Stack":
        if self._stack is None or tuple(active) != self._active:
            self._stack = None  # frees the old one's memory first
            members = [self._members[i] for i in active]
            self._stack = _Stack(*self._shared, members, self.device)
            self._active = tuple(active)
        return self._stack

    @on_device
    def run(self, active: Sequence[int], stage: Stage) -> None:
        index = torch.tensor(active, device=self.device)
        stack = self._stack_of(active)
        for start in range(0, len(stage.plan), _DRAWN_STEPS):
            stepped = stack.run(self._state[index].unbind(1), stage.part(start, start + _DRAWN_STEPS))
            self._state[index] = torch.stack(stepped, dim=1)

    @on_device
    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        return self._stack_of(active).objective(self._state[list(active), 0], hard)


class _Stack:
    """A fixed set of members on a device. A step touches only tensors that keep their address."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: torch.device
    ) -> None:
        self.architecture, self.device = architecture, device
        self.keys = [member.key for member in members]
        self.x, self.contexts = shared(table.x, device), shared(table.contexts, device)
        self.context_of = shared(table.context_of, device)
        self.targets, self.target_of = self._targets(table, members)
        ring, self.mask = noise_ring(architecture.gates)
        self.noise = self._put(ring).unfold(0, architecture.gates, 1)
        inputs = [self._put(np.stack(part)) for part in zip(*(m.inputs for m in members), strict=True)]
        self.columns = inputs[0].long()
        self.spread = Spread(inputs[1].long(), architecture.gates)
        self.centre, self.scale = inputs[2][:, None], inputs[3][:, None]
        self.all_columns = all(np.array_equal(m.inputs.columns, np.arange(table.x.shape[1])) for m in members)
        scalars = np.array([(m.y_centre, m.y_scale, m.penalty) for m in members], np.float32)
        self.y_centre, self.y_scale, self.penalty = self._put(scalars).split(1, dim=1)
        self.costs = self._put(np.stack([m.gate_costs(architecture.gates) for m in members]))[:, None]
        self.dispersion = self._put(np.array([[m.dispersion] for m in members], np.float32))
        offsets = [m.offset for m in members if m.offset is not None]
        self.offsets = self._put(np.stack(offsets)) if offsets else None
        self.train, self.train_count = self._ragged([m.train for m in members])
        self.validation, self.validation_count = self._ragged([m.validation for m in members])
        self.state = [torch.zeros(len(members), architecture.size, device=device) for _ in range(3)]
        self.rates, self.decays = torch.zeros(2, architecture.size, device=device)
        self.counter = torch.zeros(1, dtype=torch.int64, device=device)
        self.draws = self.plan = torch.zeros(0, device=device)
        self.graphs: dict[bool, torch.cuda.CUDAGraph] = {}

    def _put(self, array: np.ndarray) -> Tensor:
        return put(array, self.device)

    def _targets(self, table: TrainingData, members: Sequence[Member]) -> tuple[Tensor, Tensor]:
        """The targets (T, n, ...), and which of them each member has (M, 1)."""
        if all(member.y is None for member in members):
            return shared(table.y, self.device)[None], self._put(np.zeros((len(members), 1), np.int64))
        targets = np.array([table.y if member.y is None else member.y for member in members], np.float32)
        return self._put(targets), self._put(np.arange(len(members))[:, None])

    def _ragged(self, lists: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        counts = np.array([[len(rows)] for rows in lists])
        filled = np.stack([np.pad(rows, (0, counts.max() - len(rows))) for rows in lists])
        return self._put(filled), self._put(counts)

    def _losses(
        self, params: Tensor, rows: Tensor, windows: Tensor, share: Tensor | None, real: Tensor | None = None
    ) -> Tensor:
        """rows and noise windows (M, B) -> each row's objective (M, B). No penalty share means hard gates.

        Rows outside the mask `real` (M, B) are padding, which no other row may be compared with.
        """
        network = Network(self.architecture, params)
        context = self.context_of[rows].long()
        distinct = len(self.contexts) < rows.shape[1]
        z = self.contexts.expand(len(rows), -1, -1) if distinct else self.contexts[context]
        mu, weight, intercept = network.hyper(z)
        heads = [mu, weight, intercept, expected_cost(mu, self.costs)[..., None]]
        if distinct:
            # A product, not a gather, whose backward pass on CUDA adds in no fixed order.
            pick = (context[..., None] == torch.arange(len(self.contexts), device=self.device)).float()
            heads = [product(pick, head) for head in heads]
        mu, weight, intercept, cost = heads
        gate = network.hardened(mu) if share is None else (mu + self.noise[windows & self.mask]).clamp(0, 1)
        x = self.x[rows] if self.all_columns else self.x[rows[..., None], self.columns[:, None]]
        output = network.predict(
            standardise(x, self.centre, self.scale) * self.spread(gate * weight), intercept
        )
        loss = self._data_loss(network, output, rows, real)
        return loss if share is None else loss + share * self.penalty * cost[..., 0]

    def _data_loss(self, network: Network, output: Tensor, rows: Tensor, real: Tensor | None) -> Tensor:
        y = self.targets[self.target_of, rows]
        if self.offsets is not None:
            offset = self.offsets.gather(1, rows[..., None].expand_as(output))
            output = output + self.y_scale[..., None] * offset
        if self.architecture.loss == "count":
            return count_loss(output[..., 0] / self.y_scale + self.y_centre, y, self.dispersion)
        if self.architecture.loss == "cox":
            return cox_loss(output[..., 0], y if real is None else torch.where(real[..., None], y, -1))
        return network.loss(output, (y - self.y_centre) * self.y_scale)

    def _step(self, hard: bool) -> None:
        params, first, second = self.state
        bits = self.draws.index_select(0, self.counter)[0]
        rate, size, epsilon, share = self.plan.index_select(0, self.counter)[0]
        rows = self.train.gather(1, (((bits >> 32) & 0xFFFFFFFF) * self.train_count) >> 32).long()
        with torch.enable_grad():
            leaf = params.detach().requires_grad_()
            total = self._losses(leaf, rows, bits, None if hard else share).mean(1).sum()
            (gradient,) = torch.autograd.grad(total, leaf)
        first.lerp_(gradient, 1 - BETA1)
        second.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        params.mul_(1 - rate * self.decays).addcdiv_(
            first * (size * self.rates), second.sqrt().add_(epsilon), value=-1
        )
        self.counter += 1

    def _capture(self, hard: bool) -> torch.cuda.CUDAGraph:
        side, graph = torch.cuda.Stream(self.device), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream(self.device))
        # A capture that fails does not switch back to the usual stream, so this block does.
        with torch.cuda.device(self.device), torch.cuda.stream(side):
            for _ in range(3):  # libraries must make their workspaces before a capture
                self.counter.zero_()
                self._step(hard)
            side.synchronize()
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                self._step(hard)
        return graph

    def _stepper(self, hard: bool) -> Callable[[], None]:
        """What takes one step: a graph's replay, or else the step itself."""
        if self.device.type in _capturing and hard not in self.graphs:
            try:
                self.graphs[hard] = self._capture(hard)
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise
                _capturing.discard(self.device.type)
                progress.warn(
                    f"The training step could not be captured as a CUDA graph ({native.first_line(str(error))}), "
                    "so it runs without one, which is slower."
                )
        return self.graphs[hard].replay if hard in self.graphs else partial(self._step, hard)

    def run(self, state: Sequence[Tensor], stage: Stage) -> list[Tensor]:
        steps, drawn = len(stage.plan), draws(self.keys, stage)
        if steps > len(self.draws):
            self.draws = torch.zeros(drawn.shape, dtype=torch.int64, device=self.device)
            self.plan = torch.zeros(steps, 4, device=self.device)
            self.graphs.clear()
        rates, decays = np.zeros((2, self.architecture.size), np.float32)
        for layer, rate, decay in zip(self.architecture.layers, stage.rates, stage.decays, strict=True):
            rates[layer.start : layer.end] = rate
            decays[layer.start : layer.bias_start] = rate * decay
        for buffer, values in (
            (self.draws[:steps], drawn.view(np.int64)),
            (self.plan[:steps], stage.plan),
            (self.rates, rates),
            (self.decays, decays),
        ):
            buffer.copy_(torch.from_numpy(values))
        step = self._stepper(stage.hard)
        # The state goes in after the capture, whose trial steps would have changed it.
        for buffer, part in zip(self.state, state, strict=True):
            buffer.copy_(part)
        self.counter.zero_()
        for _ in range(steps):
            step()
        return self.state

    def objective(self, params: Tensor, hard: bool) -> np.ndarray:
        total = torch.zeros(len(params), device=self.device)
        share = None if hard else torch.ones((), device=self.device)
        block = VALIDATION_BLOCK if self.architecture.loss == "cox" else _LONG_BLOCK
        for places in torch.arange(self.validation.shape[1], device=self.device).split(block):
            rows, real = self.validation[:, places].long(), places < self.validation_count
            losses = self._losses(params, rows, (61 * places).expand_as(rows), share, real)
            total += torch.where(real, losses, 0).sum(1)
        return (total / self.validation_count[:, 0]).cpu().numpy()
