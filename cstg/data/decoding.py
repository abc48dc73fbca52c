"""Text in any encoding as a UTF-8 file."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from cstg.config.table import FileSettings
from cstg.data.unpack import BLOCK, scratch_file
from cstg.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1e]")
_TWO_ACCENTS = re.compile(rb"[A-Za-z][\xdf-\xff]{2}[a-z]")
_LIKELY = ("gb18030", "cp1252", "big5", "cp932", "cp949", "cp1251", "cp1250")


def as_utf8(path: Path, label: str, settings: FileSettings, scratch: Path) -> tuple[Path, str, bool]:
    """The file in UTF-8, the encoding that it had, and whether that is a guess."""
    with path.open("rb") as stream:
        start = stream.read(65536)
    encoding = settings.encoding or _wide_encoding(start)
    if not (encoding or "").startswith(("utf-16", "utf-32")):
        _refuse_binary(label, start)
    if encoding in (None, "utf-8", "utf-8-sig") and _is_utf8(path):
        return path, "utf-8", False
    guessed = encoding is None
    encoding = encoding or _guess(path, settings.named_columns)
    copy = scratch_file(scratch)
    try:
        with copy.open("wb") as out:
            for text in codecs.iterdecode(_blocks(path), encoding):
                out.write(text.replace("\0", "").encode())
    except UnicodeError as error:
        if "truncated" in str(error) or "end of data" in str(error) or "incomplete" in str(error):
            raise InputError(f"{label} ends within a character, so it is truncated. Save it again.") from None
        raise InputError(
            f"{label} is not valid {encoding} text. Give the right --encoding, or save it as UTF-8."
        ) from None
    return copy, encoding, guessed


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while block := stream.read(BLOCK):
            yield block


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _refuse_binary(label: str, start: bytes) -> None:
    controls = _CONTROL.findall(start)
    # Fixed-width exports pad text with NUL, so NUL alone needs a larger share.
    if len(controls) > 0.2 * len(start) or len(controls) - controls.count(b"\0") > max(1, 0.005 * len(start)):
        raise InputError(f"{label} is a binary file, not a table. Save it as CSV, Excel, Parquet or Feather.")


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in _blocks(path):
            if b"\0" in block:
                return False
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _guess(path: Path, wanted: list[str]) -> str:
    lines: list[bytes] = []
    for block in _blocks(path):
        if not block.isascii():
            lines += [
                line
                for line in block.splitlines()[: -1 if len(block) == BLOCK else None]
                if not line.isascii()
            ]
        if sum(map(len, lines)) > 100_000:
            break
    sample = b"\n".join(lines)[:200_000]
    texts = {
        encoding: text for encoding in ("utf-8", *_LIKELY) if (text := _decode(sample, encoding)) is not None
    }
    if "utf-8" in texts and _decodes(path, "utf-8"):
        return "utf-8"
    texts.pop("utf-8", None)
    for encoding, text in texts.items():
        if any(not name.isascii() and name in text for name in wanted):
            return encoding
    # Detectors need sentences. A table's few short words are better told by how their bytes cluster.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    hanzi = sum(re.fullmatch(rb"([\xa1\xa3\xb0-\xd7][\xa1-\xfe])+", run) is not None for run in runs)
    latin = sum(len(run) == 1 for run in runs) + len(_TWO_ACCENTS.findall(sample))
    if "cp1252" in texts and latin > len(runs) / 2:
        return "cp1252"
    import chardet  # Its models take a while to load, and most files never need them.

    found = chardet.detect(sample)
    if "gb18030" in texts and hanzi >= 0.8 * len(runs) and found["confidence"] < 0.8:
        return "gb18030"
    name = codecs.lookup(found["encoding"] or "latin-1").name
    return next((e for e in (name, *texts) if _decodes(path, e)), "latin-1")


def _decode(sample: bytes, encoding: str) -> str | None:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeError:
        return None


def _decodes(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for block in _blocks(path):
            decoder.decode(block)
    except UnicodeError:
        return False
    return True
