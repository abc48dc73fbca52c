"""What an audit says while it runs. It goes to the logger "cstg", which the terminal and Prefect listen to."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("cstg")


def stage(text: str) -> None:
    """A step begins."""
    logger.info(text, extra={"stage": True})


def fitted(done: int, total: int) -> None:
    """So many fits are safely stored."""
    logger.info(f"{done} of {total} fits are stored", extra={"fitted": (done, total)})


def note(text: str) -> None:
    """Something that the user may like to know."""
    logger.info(text)


def warn(text: str) -> None:
    """Something failed, and the audit goes on. Where nobody listens, it is a Python warning."""
    if logger.handlers:
        logger.warning(text)
    else:
        warnings.warn(text, stacklevel=2)


@contextmanager
def listening(handler: logging.Handler) -> Iterator[None]:
    """Send the progress to `handler` for the length of the block."""
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
