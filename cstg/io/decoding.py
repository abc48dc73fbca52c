"""Text in any encoding as a UTF-8 file."""

import codecs
import itertools
import re
from pathlib import Path

import chardet

from cstg.errors import InputError
from cstg.io.archives import read_blocks
from cstg.io.text import vocabulary

# A table has few words, which fit one of chardet's many rare encodings by chance. Those need --encoding.
_CANDIDATES = vocabulary("utf-8 utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be")
_CANDIDATES |= vocabulary("cp1252 cp1251 koi8-r cp1253 cp1255 cp1256 cp874 gb18030 big5 cp932 cp949")
_WORDS = re.compile(rb"[A-Za-z\x80-\xff][^,;\t\r\n]*")


def as_utf8(path: Path, label: str, encoding: str | None, scratch: Path) -> tuple[Path, str]:
    """Make a text file readable as UTF-8.

    Parameters
    ----------
    path, label
        The file, and its name in messages.
    encoding
        The user's choice. Without one, a file that is not UTF-8 is read as chardet guesses.
    scratch
        A folder for the copy.

    Returns
    -------
    The file itself or its copy, and the encoding that it had.
    """
    if encoding in (None, "utf-8") and not _is_wide(path) and _is_utf8(path):
        encoding = "utf-8"
        if not any(b"\0" in block for block in read_blocks(path)):
            return path, encoding
    if encoding is None:
        guess = chardet.detect(_sample(path), include_encodings=_CANDIDATES, compat_names=False)
        encoding = guess["encoding"]
    if encoding is None:
        raise InputError(f"{label} is a binary file, not a table. Save it as CSV, Excel, Parquet or Feather.")
    copy = scratch / "decoded"
    try:
        with copy.open("wb") as out:
            for text in codecs.iterdecode(read_blocks(path), encoding):
                out.write(text.replace("\0", "").encode())  # Fixed-width exports pad text with NUL.
    except UnicodeError:
        problem = f"{label} is not valid {encoding} text, or is truncated."
        raise InputError(f"{problem} Give the right --encoding, or save it again as UTF-8.") from None
    return copy, encoding


def _is_wide(path: Path) -> bool:
    """Whether the file starts with as many NUL bytes as UTF-16 and UTF-32 have."""
    start = next(read_blocks(path), b"")[:128]
    return start.count(0) > len(start) / 5


def _is_utf8(path: Path) -> bool:
    """Whether every byte of the file fits UTF-8."""
    try:
        for _ in codecs.iterdecode(read_blocks(path), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _sample(path: Path) -> bytes:
    """The first word and the distinct cells beyond ASCII. Digits and repeats would drown them."""
    start = next(read_blocks(path))[:128]
    if _is_wide(path):
        return start  # It cannot be cut into cells at single bytes.
    blocks = (block for block in read_blocks(path) if not block.isascii())
    cells = _WORDS.findall(b"".join(itertools.islice(blocks, 2)))
    foreign = [cell for cell in dict.fromkeys(cells) if not cell.isascii()]
    return b" ".join(_WORDS.findall(start)[:1] + foreign)
