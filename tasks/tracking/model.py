"""A final model or a panel for `mlflow.pyfunc.load_model`.

MLflow stores this file as it is, in place of a pickle, and runs it where cstg need not be installed. So it takes
cstg's code from the archive beside it.
"""

import sys
import zipimport
from importlib import import_module
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        package = _import_archive(context.artifacts["code"])
        files = {file.name: file.read_bytes() for file in Path(context.artifacts["model"]).iterdir()}
        if "panel.json" in files:
            frozen = import_module(f"{package}.signature.panel").FrozenPanel.from_files(files)
            self.model = import_module(f"{package}.signature.model").Panel(frozen)
        else:
            self.model = import_module(f"{package}.results.model").FittedModel.from_files(files)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        params = params or {}
        try:
            return self._output(_rows(model_input), params.get("output", "prediction"), params.get("times"))
        except ValueError as error:
            # Of any other error, the server tells its caller only that there was one.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _output(self, rows: pd.DataFrame, output: str, times: Any) -> Any:
        if output == "prediction":
            return self.model.predict(rows)
        if output == "probability" and self.model.classes:
            return pd.DataFrame(self.model.predict_proba(rows), rows.index, list(self.model.classes))
        if output == "survival" and times is not None and len(times):
            chances = self.model.predict_survival(rows, list(times))
            return pd.DataFrame(chances, rows.index, [f"{time:.15g}" for time in times])
        raise ValueError(
            f'This model cannot give the output "{output}". Ask for "prediction", for "probability" if the target '
            'has classes, or for "survival" with a list of "times" if it is a survival time.'
        )


def _rows(frame: pd.DataFrame) -> pd.DataFrame:
    """MLflow takes columns that are all lists of text for one row of lists."""
    if len(frame) == 1 and all(isinstance(cell, list) for cell in frame.iloc[0]):
        return pd.DataFrame(frame.iloc[0].to_dict())
    return frame


def _import_archive(archive: str) -> str:
    """Import the package in a zip file, without adding to the host's search path. Returns its name, which is unique."""
    name = Path(archive).stem
    if name not in sys.modules:
        spec = zipimport.zipimporter(archive).find_spec(name)
        assert spec and spec.loader, "the archive holds a package of its own name"
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return name


set_model(ServedModel())
