"""A c-STG model that predicts from raw columns, and its two files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from cstg.data import Schema
from cstg.errors import InputError
from cstg.outcomes import outcome_of
from cstg.selection.stored_design import Adjustment, checked_times, hazard_from

if TYPE_CHECKING:
    from cstg.model.inference import Model

FORMAT_VERSION = 3


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A c-STG with the encoding of its table, so that it takes raw columns."""

    schema: Schema
    _arrays: dict[str, np.ndarray]

    def __repr__(self) -> str:
        schema = self.schema
        return f"<FittedModel of {schema.target!r}: {len(schema.features)} features, context {list(schema.context)}>"

    @cached_property
    def _model(self) -> "Model":
        from cstg.model.saving import model_from  # a run opens without torch; only predicting needs it

        return model_from(self._arrays)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes as text, in the order of `predict_proba`'s columns; none for regression."""
        return self.schema.classes

    def predict(self, frame: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        frame : DataFrame
            Raw rows with the features, the contexts, and any covariates and exposure. Missing values and unseen
            levels are allowed.

        Returns
        -------
        ndarray of shape (rows,)
            Values, classes or expected counts. Classes that are all numbers come back as numbers. For survival
            it is a risk score: the log of the hazard against an average row's.
        """
        outcome = outcome_of(self.schema.task, self.schema.target, self.classes)
        if self.schema.task == "ordinal":
            return outcome.decode(outcome.inverse_link(self._odds_above(frame)))
        return outcome.decode(self._prediction(frame) * self.schema.encode_exposure(frame))

    def _odds_above(self, frame: Any) -> np.ndarray:
        """(rows, levels - 1) the log odds of being above each ordered level. No row had those past the stored ones."""
        stored = self._arrays["ordinal.intercepts"]
        intercepts = np.pad(stored, (0, len(self.classes) - 1 - len(stored)), constant_values=-np.inf)
        return intercepts + self._prediction(frame) * self._arrays["ordinal.slope"]

    def _prediction(self, frame: Any) -> np.ndarray:
        (x, z), offset = self.schema.encode(frame), None
        if self.schema.adjust:
            covariates = self.schema.design.basis(self.schema.encode_covariates(frame, len(z)), z)
            x, offset = Adjustment.from_arrays(self._arrays).applied(x, covariates)
        prediction = self._model.predict(x, z, offset)
        if self.schema.design.event:
            prediction += self._arrays["hazard.levels"][self.schema.design.stratum_of(z), None]
        return prediction

    def predict_survival(self, frame: Any, times: Any) -> np.ndarray:
        """Predict the chance of being without the event.

        Parameters
        ----------
        frame : DataFrame
            As for `predict`.
        times : list of numbers
            In the unit of the target.

        Returns
        -------
        ndarray of shape (rows, times)
            NaN for a time past the longest follow-up in the row's context.
        """
        if not self.schema.design.event:
            raise InputError(f'"{self.schema.target}" was not audited as a survival time. Use predict().')
        strata = self.schema.design.stratum_of(self.schema.encode_context(frame))
        return hazard_from(self._arrays).survival(self.predict(frame), strata, checked_times(times))

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Predict each class's probability.

        Parameters
        ----------
        frame : DataFrame
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes`.
        """
        if self.schema.design.event:
            raise InputError(
                "The chance of survival depends on the time. Use predict_survival(frame, times)."
            )
        if not self.classes:
            raise InputError(
                f'"{self.schema.target}" is continuous, so it has no probabilities. Use predict().'
            )
        if self.schema.task == "ordinal":
            return outcome_of("ordinal", self.schema.target, self.classes).probabilities(
                self._odds_above(frame)
            )
        return self._prediction(frame)

    def gates(self, contexts: Any = None) -> pd.DataFrame:
        """Read the gates μ(z). One above 0.5 selects its feature.

        Parameters
        ----------
        contexts : DataFrame or dict of columns, optional
            Values of the context columns, which need not have been seen. Not needed without a context.

        Returns
        -------
        DataFrame of shape (contexts, features)
            0 for a feature that was screened out.
        """
        return self._by_context(contexts, 0)

    def weights(self, contexts: Any = None) -> pd.DataFrame:
        """Read the weights w(z). Their sign and scale are only defined together with the predictor.

        Parameters
        ----------
        contexts : DataFrame or dict of columns, optional
            As for `gates`.

        Returns
        -------
        DataFrame of shape (contexts, features)
        """
        weights = self._by_context(contexts, 1)
        if not self._model.architecture.weighted:
            weights.loc[:, :] = 1  # also for the features that the shortlist left out
        return weights

    def _input_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread (p,) of the numeric columns that it uses, in the file's units. The rest is NaN."""
        encoders = [one for one in self.schema.feature_encoders for _ in range(one.width)]
        mean, spread = np.full((2, len(encoders)), np.nan)
        inputs = (self._arrays[f"inputs.{name}"].tolist() for name in ("columns", "centre", "scale"))
        for column, centre, multiplier in zip(*inputs, strict=True):
            encoder = encoders[column]
            if encoder.kind == "numeric" and multiplier:
                mean[column] = centre * encoder.scale + encoder.centre
                spread[column] = encoder.scale / multiplier
        return mean, spread

    def _by_context(self, contexts: Any, part: int) -> pd.DataFrame:
        frame = self._context_frame(contexts)
        values = self._model.gates(self.schema.encode_context(frame))[part]
        inputs = self._model.inputs
        wide = np.zeros((len(frame), len(self.schema.features)), np.float32)
        wide[:, self._arrays["features"]] = values * (np.bincount(inputs.gate_of, inputs.scale) > 0)
        return pd.DataFrame(wide, index=frame.index, columns=list(self.schema.features))

    def _context_frame(self, contexts: Any) -> pd.DataFrame:
        names = list(self.schema.context)
        if isinstance(contexts, pd.DataFrame):
            return contexts
        if contexts is None:
            if names:
                raise InputError(f"Gates depend on the context. Pass a DataFrame with the columns {names}.")
            return pd.DataFrame(index=[0])
        if isinstance(contexts, Mapping):
            return pd.DataFrame(contexts, index=[0] if all(map(np.isscalar, contexts.values())) else None)
        frame = pd.DataFrame(contexts)
        return frame.set_axis(names, axis=1) if list(frame) == list(range(len(names))) else frame

    def to_files(self) -> dict[str, bytes]:
        described = {"format_version": FORMAT_VERSION, "schema": self.schema.to_dict()}
        return {
            "model.json": json.dumps(described, indent=1, allow_nan=False).encode(),
            "model.safetensors": save(self._arrays),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "FittedModel":
        described = json.loads(files["model.json"])
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model has format version {described['format_version']}. Upgrade cstg to load it."
            )
        return cls(Schema.from_dict(described["schema"]), load(files["model.safetensors"]))
