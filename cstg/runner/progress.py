"""What an audit says while it runs."""

import warnings


class Progress:
    """Silent but for warnings. The command line and the flows have their own."""

    def stage(self, text: str) -> None:
        """A step begins."""

    def fitted(self, done: int, total: int) -> None:
        """So many fits are safely stored."""

    def note(self, text: str) -> None:
        """Something that the user may like to know."""

    def warn(self, text: str) -> None:
        """Something failed, and the audit goes on."""
        warnings.warn(text, stacklevel=2)
