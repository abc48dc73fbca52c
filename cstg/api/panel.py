"""The panel and its validation, as users meet them."""

from typing import Any

from cstg.report import validation_text
from cstg.signature.model import Panel
from cstg.validation.records import Validation

__all__ = ["Panel", "ValidationResult"]


class ValidationResult:
    """What a second cohort says of a panel, from `cstg.validate`.

    Attributes
    ----------
    verdict : {"pass", "fail", "inconclusive"}
    summary : dict
        What `cstg validate --json` prints.
    """

    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self.verdict: str = validation.summary.verdict
        self.summary: dict[str, Any] = validation.summary.as_dict()

    def __repr__(self) -> str:
        return "\n".join(validation_text.lines(self._validation.summary))
