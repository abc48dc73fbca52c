"""The final model for `mlflow.pyfunc.load_model`. MLflow stores this file as it is, in place of a pickle."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import cstg


class FinalModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = cstg.load_model(context.artifacts["model"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
        return self.model.predict(model_input)


set_model(FinalModel())
