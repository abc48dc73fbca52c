"""The exit codes, and which one an error gets."""

import errno

from cstg.errors import CstgError, InputError
from cstg.messages.secrets import redact

PASSED, DID_NOT_PASS, BAD_INPUT, BROKEN = 0, 1, 2, 3
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: BaseException) -> tuple[int, str]:
    """The exit code for `error`, and a message without credentials."""
    if isinstance(error, CstgError):
        return BAD_INPUT if isinstance(error, InputError) else BROKEN, redact(str(error))
    if isinstance(error, MemoryError):
        return BROKEN, "Out of memory. Lower --memory-mb and run the same command, which resumes."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return BROKEN, f"The disk is full ({error.strerror}). Free some space and run the same command."
    return BROKEN, redact(f"Unexpected {type(error).__name__}: {error}")
