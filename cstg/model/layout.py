"""The shape of a network, and where each of its layers lies in one flat parameter vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

SIGMA = 0.5  # of the gate noise
LANES = 16  # rows are padded with zeros to whole vector registers

Role = Literal["trunk", "gate", "weight", "intercept", "hidden", "output"]
# "plain" is squared error or, with classes, cross-entropy. "count" is twice the negative binomial's negative log
# likelihood, and "cox" twice that of the partial likelihood among the rows of one minibatch.
Loss = Literal["plain", "count", "cox"]
LOSSES: tuple[Loss, ...] = ("plain", "count", "cox")


def padded(width: int) -> int:
    """`width`, rounded up to whole vector registers."""
    return -(-width // LANES) * LANES


class Layer(NamedTuple):
    """A matrix and then its bias, from the place `start` of the flat parameters."""

    role: Role
    inputs: int
    outputs: int
    start: int

    @property
    def narrow(self) -> bool:
        """A layer with few outputs is stored transposed, which spares padding them."""
        return self.role in ("intercept", "output")

    @property
    def shape(self) -> tuple[int, int]:
        if self.narrow:
            return self.outputs, padded(self.inputs)
        return self.inputs, padded(self.outputs)

    @property
    def bias_start(self) -> int:
        return self.start + self.shape[0] * self.shape[1]

    @property
    def end(self) -> int:
        return self.bias_start + padded(self.outputs)


@dataclass(frozen=True)
class Architecture:
    """`classes` is 0 for regression. The hypernetwork is the trunk and its three heads.

    A hard gate is 0 up to μ = 0.5, and then 1. If `graded` it is then 2μ - 1, which lets a model without
    weights still vary the size of an effect with the context.
    """

    gates: int
    columns: int
    context_inputs: int
    classes: int
    hidden: tuple[int, ...]
    context_hidden: tuple[int, ...]
    weighted: bool
    intercept: bool
    graded: bool = False
    loss: Loss = "plain"

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        trunk = (self.context_inputs, *self.context_hidden)
        predictor = (self.columns, *self.hidden)
        shapes: list[tuple[Role, int, int]] = [
            ("trunk", a, b) for a, b in zip(trunk, trunk[1:], strict=False)
        ]
        shapes.append(("gate", trunk[-1], self.gates))
        if self.weighted:
            shapes.append(("weight", trunk[-1], self.gates))
        if self.intercept:
            shapes.append(("intercept", trunk[-1], self.outputs))
        shapes += [("hidden", a, b) for a, b in zip(predictor, predictor[1:], strict=False)]
        shapes.append(("output", predictor[-1], self.outputs))
        layers: list[Layer] = []
        for shape in shapes:
            layers.append(Layer(*shape, start=layers[-1].end if layers else 0))
        return tuple(layers)

    @property
    def size(self) -> int:
        """The length of the flat parameter vector."""
        return self.layers[-1].end

    def unpack(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """(size,) -> for each layer, views of its matrix (inputs, outputs) and its bias (outputs,)."""
        views = []
        for layer in self.layers:
            matrix = flat[layer.start : layer.bias_start].reshape(layer.shape)
            matrix = matrix.T if layer.narrow else matrix
            views.append((matrix[: layer.inputs, : layer.outputs], flat[layer.bias_start :][: layer.outputs]))
        return views

    def initial(self, rng: np.random.Generator, head_start: float | np.ndarray = 0.0) -> np.ndarray:
        """Draw the parameters with which training starts.

        Parameters
        ----------
        rng : numpy.random.Generator
        head_start : float or ndarray of shape (gates,)
            The log odds at which the gates start.

        Returns
        -------
        ndarray of shape (size,), float32
            Xavier weights, with heads so small that the context hardly moves the gates, or the weights from 1.
        """
        flat = np.zeros(self.size, np.float32)
        for layer, (matrix, bias) in zip(self.layers, self.unpack(flat), strict=True):
            bound = np.sqrt(6 / (layer.inputs + layer.outputs))
            starts_large = layer.role in ("trunk", "hidden") or (layer.role == "output" and self.hidden)
            if not starts_large:
                bound *= 0.1
            matrix[:] = (rng.random(matrix.shape, np.float32) * 2 - 1) * np.float32(bound)
            if layer.role == "trunk":
                bias[:] = rng.uniform(-0.5, 0.5, bias.shape) * bound + 0.1  # spreads the ReLUs' kinks
            elif layer.role == "weight":
                bias[:] = 1
            elif layer.role == "gate":
                bias[:] = head_start
        return flat
