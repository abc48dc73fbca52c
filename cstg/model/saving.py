"""A trained model as named arrays. They hold plain matrices, free of the padding that training uses."""

from collections.abc import Mapping

import numpy as np

from cstg.model.inference import Model
from cstg.model.layout import LOSSES, Architecture
from cstg.model.records import InputColumns


def _names(architecture: Architecture) -> list[str]:
    """Each layer's role and its number among the layers of that role, such as "hidden.1"."""
    roles = [layer.role for layer in architecture.layers]
    return [f"{role}.{roles[:place].count(role)}" for place, role in enumerate(roles)]


def model_arrays(model: Model) -> dict[str, np.ndarray]:
    """The arrays that store a `model`. Their names are part of the run folder's format."""
    shape = model.architecture
    arrays = {f"inputs.{name}": part for name, part in model.inputs._asdict().items()}
    for name, (matrix, bias) in zip(_names(shape), shape.unpack(model.params), strict=True):
        arrays |= {f"{name}.matrix": matrix.copy(), f"{name}.bias": bias.copy()}
    if shape.loss != "plain":
        arrays["target.loss"] = np.array([LOSSES.index(shape.loss)], np.int64)
    return arrays | {
        "target.centre_and_scale": np.array([model.y_centre, model.y_scale], float),
        "target.classes": np.array([shape.classes], np.int64),
        "gates.hard_and_graded": np.array([model.hard, shape.graded]),
    }


def model_from(arrays: Mapping[str, np.ndarray]) -> Model:
    """The model that `model_arrays` stored. Its architecture is read off the shapes of the `arrays`."""

    def widths(role: str) -> tuple[int, ...]:
        count = sum(name.startswith(f"{role}.") for name in arrays) // 2
        return tuple(len(arrays[f"{role}.{place}.bias"]) for place in range(count))

    hard, graded = arrays["gates.hard_and_graded"].tolist()
    inputs = InputColumns(*(arrays[f"inputs.{name}"] for name in InputColumns._fields))
    shape = Architecture(
        gates=widths("gate")[0],
        columns=len(inputs.columns),
        context_inputs=len(arrays["trunk.0.matrix" if widths("trunk") else "gate.0.matrix"]),
        classes=int(arrays["target.classes"][0]),
        hidden=widths("hidden"),
        context_hidden=widths("trunk"),
        weighted=bool(widths("weight")),
        intercept=bool(widths("intercept")),
        graded=graded,
        loss=LOSSES[int(arrays.get("target.loss", [0])[0])],
    )
    params = np.zeros(shape.size, np.float32)
    for name, (matrix, bias) in zip(_names(shape), shape.unpack(params), strict=True):
        matrix[:], bias[:] = arrays[f"{name}.matrix"], arrays[f"{name}.bias"]
    centre, scale = arrays["target.centre_and_scale"].tolist()
    return Model(shape, params, inputs, centre, scale, hard)
