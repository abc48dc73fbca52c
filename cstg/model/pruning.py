"""Train a wide network without the columns whose gates have shut, which soon are nearly all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cstg.model.engine import Engine, Stage, State
from cstg.model.inference import Model
from cstg.model.layout import Architecture, padded
from cstg.model.records import InputColumns, Member, TrainingData

WIDE = 512  # gates; a network with no more gains too little
# Noise leaks through a shut gate, and a feature that acts only with others may open it late. So some always stay.
_FEWEST_GATES = 128
_SHUT = 0.05  # μ in every context
_DROPPED = -20.0  # the log odds that a dropped gate is given
_LOOKS = {25 * int(1.2**power) for power in range(60)}  # the steps before which the gates are looked at
_MOST_CONTEXTS = 256  # that are looked at


class _Narrowed(NamedTuple):
    """A member with some of its gates. `own` are its parameters' places, and `source` theirs in the whole network."""

    architecture: Architecture
    member: Member
    own: np.ndarray
    source: np.ndarray


class _Group(NamedTuple):
    """The members, by their places in the batch, that have come down to one size."""

    engine: Engine
    members: dict[int, _Narrowed]


class PruningEngine:
    """An Engine that hands its members to ever narrower engines, from `build`. Its state keeps the full shape.

    A member's size depends on its own gates alone, and sizes are powers of two so that members share them.
    """

    def __init__(
        self,
        architecture: Architecture,
        table: TrainingData,
        members: Sequence[Member],
        build: Callable[[Architecture, Sequence[Member]], Engine],
    ) -> None:
        self._architecture, self._members, self._build = architecture, members, build
        self._contexts = table.contexts[:: 1 + (len(table.contexts) - 1) // _MOST_CONTEXTS]
        self._groups: list[_Group] = []

    def load(self, state: State) -> None:
        alike: dict[Architecture, dict[int, _Narrowed]] = {}
        for place, member in enumerate(self._members):
            gates = self._gates_to_keep(self._architecture, member, state.params[place])
            narrowed = _narrowed(self._architecture, member, gates)
            alike.setdefault(narrowed.architecture, {})[place] = narrowed
        self._groups = []  # frees the old engines' memory first
        for architecture, members in alike.items():
            parts = np.zeros((3, len(members), architecture.size), np.float32)
            for row, (place, one) in enumerate(members.items()):
                for part, whole in zip(parts, (state.params, state.first, state.second), strict=True):
                    part[row, one.own] = whole[place, one.source]
            engine = self._build(architecture, [one.member for one in members.values()])
            engine.load(State(*parts))
            self._groups.append(_Group(engine, members))

    def state(self) -> State:
        states = [group.engine.state() for group in self._groups]
        first = self._widened([state.first for state in states], 0)
        second = self._widened([state.second for state in states], 0)
        return State(self.params(), first, second)

    def params(self) -> np.ndarray:
        return self._widened([group.engine.params() for group in self._groups], _all_shut(self._architecture))

    def run(self, active: Sequence[int], stage: Stage) -> None:
        length = len(stage.plan)
        looks = {step - stage.first_step for step in _LOOKS if 0 <= step - stage.first_step < length}
        for start, stop in pairwise(sorted({0, *looks, length})):
            # Until the penalty is in full force, a gate may yet be on its way up.
            if start in looks and stage.plan[start, 3] == 1 and self._can_shrink():
                self.load(self.state())
            for group in self._groups:
                if rows := [row for row, place in enumerate(group.members) if place in active]:
                    group.engine.run(rows, stage.part(start, stop))

    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        """A dropped gate still pays the cost of a shut one, so that losses before and after can be compared."""
        losses = np.empty(len(self._members))
        for group in self._groups:
            losses[list(group.members)] = group.engine.objective(range(len(group.members)), hard)
            for place, one in group.members.items():
                costs = self._members[place].gate_costs(self._architecture.gates).sum()
                dropped = costs - one.member.gate_costs(one.architecture.gates).sum()
                losses[place] += 0 if hard else one.member.penalty * dropped / 2
        return losses[list(active)]

    def _gates_to_keep(self, architecture: Architecture, member: Member, params: np.ndarray) -> np.ndarray:
        """The widest open gates, in their order: all that are not shut, and more up to the next size."""
        widest = Model(architecture, params, member.inputs, 0, 1, False).gates(self._contexts)[0].max(0)
        needed = max(int(np.count_nonzero(~(widest < _SHUT))), _FEWEST_GATES)
        size = 1 << (needed - 1).bit_length()
        if size > 0.75 * architecture.gates:
            return np.arange(architecture.gates)
        return np.sort(np.argsort(-widest, kind="stable")[:size])

    def _can_shrink(self) -> bool:
        for engine, members in self._groups:
            if next(iter(members.values())).architecture.gates == _FEWEST_GATES:
                continue
            for one, params in zip(members.values(), engine.params(), strict=True):
                if len(self._gates_to_keep(one.architecture, one.member, params)) < one.architecture.gates:
                    return True
        return False

    def _widened(self, parts: Sequence[np.ndarray], filling: np.ndarray | float) -> np.ndarray:
        """Each group's part of the state -> (M, size), with `filling` for what has been dropped."""
        whole = np.full((len(self._members), self._architecture.size), filling, np.float32)
        for group, part in zip(self._groups, parts, strict=True):
            for row, (place, one) in enumerate(group.members.items()):
                whole[place, one.source] = part[row, one.own]
        return whole


def _narrowed(architecture: Architecture, member: Member, gates: np.ndarray) -> _Narrowed:
    """The member with only these `gates`, and their columns."""
    if len(gates) == architecture.gates:
        places = np.arange(architecture.size)
        return _Narrowed(architecture, member, places, places)
    columns = np.flatnonzero(np.isin(member.inputs.gate_of, gates))
    inputs = InputColumns(*(part[columns] for part in member.inputs))
    inputs = inputs._replace(gate_of=np.searchsorted(gates, inputs.gate_of).astype(np.int32))
    width = padded(len(columns))
    inputs = InputColumns(*(np.pad(part, (0, width - len(columns))) for part in inputs))
    smaller = replace(architecture, gates=len(gates), columns=width)

    source = np.full(smaller.size, -1)
    whole, narrow = architecture.unpack(np.arange(architecture.size)), smaller.unpack(source)
    first = next(layer for layer in architecture.layers if layer.role in ("hidden", "output"))
    for layer, (matrix, bias), (own_matrix, own_bias) in zip(architecture.layers, whole, narrow, strict=True):
        if layer.role in ("gate", "weight"):
            matrix, bias = matrix[:, gates], bias[gates]
        elif layer is first:
            matrix = matrix[columns]
        own_matrix[: len(matrix)], own_bias[:] = matrix, bias
    own = np.flatnonzero(source >= 0)
    member = replace(member, inputs=inputs, costs=member.gate_costs(architecture.gates)[gates])
    return _Narrowed(smaller, member, own, source[own])


def _all_shut(architecture: Architecture) -> np.ndarray:
    """(size,) the parameters of a network whose gates have all been dropped."""
    params = np.zeros(architecture.size, np.float32)
    for layer, (_, bias) in zip(architecture.layers, architecture.unpack(params), strict=True):
        bias[:] = {"gate": _DROPPED, "weight": 1}.get(layer.role, 0)
    return params
