"""Gates, predictions and slopes of one trained model, in NumPy: loading torch takes longer than most audits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cstg.model.layout import Architecture, Role
from cstg.model.records import CLIP, InputColumns, context_input

_BLOCK = 4096


class _Pass(NamedTuple):
    """One forward pass over n rows."""

    factor: np.ndarray  # (n, p) each column's gate times its weight
    hidden: list[np.ndarray]  # (n, width) what each hidden layer gives
    output: np.ndarray  # (n, outputs) values, logits, log rates or log hazards


@dataclass(frozen=True)
class Model:
    """`hard` models predict from their selected features alone; others multiply by μ, as the paper does."""

    architecture: Architecture
    params: np.ndarray
    inputs: InputColumns
    y_centre: float
    y_scale: float
    hard: bool

    def of_own_columns(self) -> "Model":
        """The same model, for an x that holds just the columns that it reads."""
        return replace(self, inputs=self.inputs._replace(columns=np.arange(len(self.inputs.columns))))

    def gates(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z (K, q) -> μ and the weights, each (K, D)."""
        with np.errstate(all="ignore"):
            mu, weight, _ = self._hyper(z)
            return mu.astype(np.float32), weight.astype(np.float32)

    def predict(
        self,
        x: np.ndarray,
        z: np.ndarray,
        offset: np.ndarray | None = None,
        context_of: np.ndarray | None = None,
    ) -> np.ndarray:
        """Predict the target of some rows.

        Parameters
        ----------
        x : ndarray of shape (n, P), float32
            All of the table's columns, unscaled.
        z : ndarray of shape (n, q)
            The encoded context.
        offset : ndarray of shape (n, outputs), optional
            Added to the linear predictor.
        context_of : ndarray of shape (n,), optional
            Each row's place in `z`, which then holds every context once.

        Returns
        -------
        ndarray of shape (n, 1) or (n, classes)
            Values, rates or log hazards, or the classes' probabilities.
        """
        with np.errstate(all="ignore"):
            output = np.concatenate([one.output for one in self._passes(x, z, context_of)])
            return self._linked(output if offset is None else output + offset)

    def slopes(self, x: np.ndarray, z: np.ndarray, context_of: np.ndarray | None = None) -> np.ndarray:
        """(n, outputs, p): how the value or probability moves with each standardised column."""
        parts = []
        with np.errstate(all="ignore"):
            for one in self._passes(x, z, context_of):
                gradient = self._link_slopes(one.output) @ self._layers["output"][0][0].T / self.y_scale
                for (matrix, _), values in zip(self._layers["hidden"][::-1], one.hidden[::-1], strict=True):
                    gradient = np.tensordot(gradient * (values > 0)[:, None], matrix.T, 1)
                parts.append((gradient * one.factor[:, None]).astype(np.float32))
        return np.concatenate(parts)

    @cached_property
    def _layers(self) -> dict[Role, list[tuple[np.ndarray, np.ndarray]]]:
        """In double precision, a row's prediction does not depend on the rows that come with it."""
        layers: dict[Role, list[tuple[np.ndarray, np.ndarray]]] = {"trunk": [], "hidden": []}
        pairs = self.architecture.unpack(self.params.astype(float))
        for layer, pair in zip(self.architecture.layers, pairs, strict=True):
            layers.setdefault(layer.role, []).append(pair)
        return layers

    def _affine(self, role: Role, values: np.ndarray) -> np.ndarray:
        matrix, bias = self._layers[role][0]
        return values @ matrix + bias

    def _rectified(self, role: Role, values: np.ndarray) -> list[np.ndarray]:
        """`values`, and what each layer of a role makes of them in turn."""
        stages = [values]
        for matrix, bias in self._layers[role]:
            stages.append(np.maximum(stages[-1] @ matrix + bias, 0))
        return stages

    def _hyper(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """z (n, q) -> gates μ (n, D), weights (n, D) and intercepts (n, outputs)."""
        shape = self.architecture
        trunk = self._rectified("trunk", context_input(z).astype(float))[-1]
        mu = _sigmoid(self._affine("gate", trunk))
        weight = self._affine("weight", trunk) if shape.weighted else np.ones_like(mu)
        return mu, weight, self._affine("intercept", trunk) if shape.intercept else np.zeros((len(z), 1))

    def _factors(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z (n, q) -> each column's gate times its weight (n, p), and the intercepts (n, outputs)."""
        gate, weight, intercept = self._hyper(z)
        if self.hard:
            gate = np.maximum(2 * gate - 1, 0) if self.architecture.graded else gate > 0.5
        return (gate * weight).take(self.inputs.gate_of, axis=1), intercept

    def _passes(self, x: np.ndarray, z: np.ndarray, context_of: np.ndarray | None) -> Iterator[_Pass]:
        columns, _, centre, scale = self.inputs
        by_context = None if context_of is None else self._factors(z)
        for start in range(0, max(len(x), 1), _BLOCK):
            rows = slice(start, start + _BLOCK)
            values = (x[rows].take(columns, axis=1) - centre) * scale
            values[np.isnan(values)] = 0
            if context_of is None or by_context is None:
                factor, intercept = self._factors(z[rows])
            else:
                factor, intercept = (part.take(context_of[rows], axis=0) for part in by_context)
            stages = self._rectified("hidden", values.clip(-CLIP, CLIP) * factor)
            output = self._affine("output", stages[-1]) + intercept
            yield _Pass(factor, stages[1:], output / self.y_scale + self.y_centre)

    def _linked(self, output: np.ndarray) -> np.ndarray:
        """The output -> values, rates or log hazards (n, 1), or the classes' probabilities (n, classes)."""
        if self.architecture.classes == 0:
            return np.exp(output) if self.architecture.loss == "count" else output
        if self.architecture.classes == 2:
            return _sigmoid(np.hstack([-output, output]))
        odds = np.exp(output - output.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def _link_slopes(self, output: np.ndarray) -> np.ndarray:
        """(n, outputs, outputs) the Jacobian of `_linked`; of two classes, that of the second."""
        linked = self._linked(output)[:, -self.architecture.outputs :, None]
        if self.architecture.classes:
            return linked * (np.eye(self.architecture.outputs) - linked.mT)
        return linked if self.architecture.loss == "count" else np.ones_like(linked)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))
