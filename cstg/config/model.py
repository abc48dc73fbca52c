"""The c-STG network and its training."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, WrapValidator

from cstg.config.base import Settings


def _or_auto(wanted: str) -> WrapValidator:
    """One message for a setting that has two forms, where pydantic would give one for each."""

    def validate(value: Any, handler: Any) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f'{value!r} does not work. Give {wanted}, or "auto".') from None

    return WrapValidator(validate)


Auto = Literal["auto"]
Count = Annotated[
    Annotated[int, Field(ge=1, le=10**7)] | Auto, _or_auto("a whole number from 1 to 10,000,000")
]
Amount = Annotated[Annotated[float, Field(ge=0)] | Auto, _or_auto("a number of at least 0")]
Widths = Annotated[
    Annotated[list[Annotated[int, Field(ge=1, le=8192)]], Field(max_length=16)] | Auto,
    _or_auto("a list of up to 16 layer widths from 1 to 8192, such as [32, 16]"),
]


class ModelSettings(Settings):
    penalty: Amount = Field(
        "auto", description="λ, the penalty for an open gate. A number rules out a shortlist."
    )
    weighted: bool = Field(True, description="Let the context set a weight for each feature too.")
    context_intercept: bool = Field(True, description="Let the context shift the prediction directly.")
    hidden: Widths = Field("auto", description="The predictor's layer widths; [] is linear.")
    context_hidden: Widths = Field("auto", description="The hypernetwork's layer widths.")
    pooled: Annotated[bool | Auto, _or_auto("true, false")] = Field(
        "auto", description="Pull the contexts hard towards one shared selection."
    )
    steps: Count = Field("auto", description="Training steps, the refit included.")
    batch_size: Count = Field("auto", description="Rows in a step.")
    early_stopping: bool = Field(False, description="Keep 15% of each resample to stop its training.")
    learning_rate: float = Field(0.01, gt=0, description="AdamW's learning rate.")
    weight_decay: Amount = Field("auto", description="AdamW's decay.")
    warmup: float = Field(0.1, ge=0, le=0.7, description="Share of the steps over which λ rises from 0.")
    refit: float = Field(0.2, ge=0, le=0.5, description="Share of the steps, at the end, on hard gates.")
    screen: Count = Field(
        "auto", description="Features that each resample keeps for training, in place of a shortlist."
    )
    folds: int = Field(5, ge=2, le=20, description="Cross-validation folds for tuning.")
    tune: Literal["once", "each"] = Field("once", description="Tune on the table, or inside each resample.")
