"""Pack a final model or a panel as an MLflow model that installs and predicts on another machine."""

import hashlib
import io
import re
import tempfile
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec
from mlflow.types.schema import Schema as Columns

import cstg
from cstg.data import Schema
from cstg.data.forms import MARKER_NAMES
from cstg.outcomes import outcome_of

# What a prediction imports, from cstg and from elsewhere. A test predicts with nothing else in reach.
_CARRIED = (
    *("arrays.py", "errors.py", "record.py", "config", "data", "discovery", "glm", "io", "messages"),
    *("model", "outcomes", "results", "selection", "signature", "stats"),
)
_REQUIRED = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "safetensors", "scipy")
# The real ones would also import the readers of files and databases, and their libraries.
_ENTRANCES = {
    "__init__.py": b"",
    "io/__init__.py": b"from cstg.io.frames import from_frame\nfrom cstg.io.table import Table\n",
    "data/__init__.py": b"from cstg.data.schema import Encoder, Schema\n",
}
_OUTPUT_TYPES = {"b": "boolean", "i": "long", "f": "double", "O": "string"}


def save_model(path: Path, header: Model, schema: Schema, files: dict[str, bytes]) -> None:
    """Write an MLflow model.

    Parameters
    ----------
    path : Path
        Its folder, which must not exist.
    header : Model
        Says which run and which logged model it is.
    schema : Schema
        The columns that it reads.
    files : dict
        Those of the final model, or the panel's panel.json.
    """
    package, code = _carried_code()
    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        folder, archive = Path(scratch, "model"), Path(scratch, f"{package}.zip")
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        archive.write_bytes(code)
        mlflow.pyfunc.save_model(
            path,
            mlflow_model=header,
            python_model=str(Path(__file__).with_name("model.py")),
            artifacts={"model": str(folder), "code": str(archive)},
            signature=_signature(schema),
            input_example=_example(schema),
            # A local label, such as "+cpu", is on no index.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIRED],
        )


def _signature(schema: Schema) -> ModelSignature:
    """The columns by name. They take any type, because the model reads them as it read the audited table.

    For a "double" MLflow would refuse whole numbers, and for a "string" codes, truth values and categories.
    """
    needed = schema.sources
    # Forms are merged only among rows that name their subject. REDCap's own columns must come first.
    names = dict.fromkeys([*MARKER_NAMES, schema.forms.subject, *needed]) if schema.forms else needed
    optional = set(names).difference(needed)
    inputs = Columns([ColSpec(AnyType(), name, required=name not in optional) for name in names])
    parameters = [ParamSpec("output", "string", "prediction")]
    if schema.design.event:
        parameters.append(ParamSpec("times", "double", [], shape=(-1,)))
    decoded = outcome_of(schema.task, schema.target, schema.classes).decode(np.ones((1, 1)))
    outputs = Columns([ColSpec(_OUTPUT_TYPES[decoded.dtype.kind])])
    return ModelSignature(inputs, outputs, ParamSchema(parameters))


def _example(schema: Schema) -> pd.DataFrame:
    """A made-up row, so that no row of the table goes where the model goes."""
    row: dict[str, float | str] = dict.fromkeys(schema.sources, 1.0)
    for encoder in (*schema.feature_encoders, *schema.context_encoders, *schema.covariate_encoders):
        if (source := schema.source_of(encoder.name)) != encoder.name:
            row[source] = "120/80"
        elif encoder.levels:
            row[source] = encoder.levels[0]
    return pd.DataFrame([row])


@cache
def _carried_code() -> tuple[str, bytes]:
    """The code that predicts, as a zipped package, and that package's name.

    The name comes from the code, so the copy neither hides nor is hidden by an installed cstg or another model's.
    """
    root = Path(cstg.__file__).parent
    files = sorted(file for file in root.rglob("*.py") if file.relative_to(root).parts[0] in _CARRIED)
    sources = {file.relative_to(root).as_posix(): file.read_bytes() for file in files} | _ENTRANCES
    package = f"cstg_{hashlib.sha256(b''.join(sources.values())).hexdigest()[:12]}"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, source in sources.items():
            renamed = re.sub(rb"(?m)^( *from )cstg\b", rb"\1" + package.encode(), source)
            archive.writestr(f"{package}/{name}", renamed)
    return package, content.getvalue()
