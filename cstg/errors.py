"""The errors that cstg raises on purpose."""


class CstgError(Exception):
    """Something broke, and the message says what and how to go on. The command line exits with 3."""


class InputError(CstgError, ValueError):
    """Bad input or settings. The message names the cause and the fix. The command line exits with 2."""


class TransientError(CstgError):
    """A server or a worker did not answer. The same call may work later, so the flow tries again."""


class UnreachableError(InputError, TransientError):
    """An address gave no answer. It may be wrong, or its server may be down."""
