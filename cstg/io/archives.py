"""Any source as a plain local file, unpacked within the size limit."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import CstgError, InputError
from cstg.io.sources import Source, filesystem_errors
from cstg.messages.phrases import listing

BLOCK = 1 << 20
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, pa.ArrowException)

# How to open a compressed file, by its first bytes.
_OPENERS: dict[bytes | tuple[bytes, ...], Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.input_stream(file, compression="lz4"),
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def unpack(source: Source, settings: FileSettings, scratch: Path) -> Path:
    """Fetch and decompress a source. Its content decides how, and not its name.

    Parameters
    ----------
    source
        A local or remote file.
    settings
        Gives the limit on the size.
    scratch
        A folder for the copies.

    Returns
    -------
    A local file that is not empty: the source itself, if it is plain.
    """
    label, path = source.label, Path(source.path)
    with filesystem_errors(label):
        if not (source.is_local and path.is_file()):
            # One streaming request. Without some size, fsspec would first send two others to learn it.
            options = {"block_size": 0, "size": -1} if source.path.startswith("http") else {}
            stream = source.filesystem.open(source.path, "rb", **options)
            path = _copy(stream, scratch / "fetched", label, settings, lambda: None)
        if not next(read_blocks(path), b""):
            raise InputError(f"{label} is empty. Save or download it again.")
    packed_size = path.stat().st_size
    for depth in range(3):
        with path.open("rb") as file:
            stream = _open_packed(file, label, settings, packed_size)
            if stream is None:
                check_unpacked(label, path.stat().st_size, None, settings)
                return path
            # What is unpacked so far is judged against the share of the source that it came from.
            consumed = partial(_consumed, file, packed_size / path.stat().st_size)
            path = _copy(stream, scratch / f"unpacked-{depth}", label, settings, consumed)
    raise InputError(f"{label} holds archives within archives. Unpack it, and give the table itself.")


def read_blocks(path: Path, offset: int = 0) -> Iterator[bytes]:
    """The bytes of a file from `offset` on, a megabyte at a time."""
    with path.open("rb") as stream:
        stream.seek(offset)
        while block := stream.read(BLOCK):
            yield block


def damaged(label: str) -> InputError:
    """The error for a file that its library cannot open."""
    return InputError(f"{label} is truncated, damaged or locked with a password. Save or download it again.")


def check_unpacked(label: str, size: int, packed_size: int | None, settings: FileSettings) -> None:
    """Refuse `size` bytes if they are too many, or too many for a file of `packed_size` bytes."""
    limit = (settings.max_megabytes or 8000) * 10**6
    if settings.max_megabytes is None and packed_size is not None:
        limit = min(limit, max(250 * 10**6, 200 * packed_size))
    if size > limit:
        verb = "holds" if packed_size is None else "decompresses to"
        fix = "Use a part of it, or raise --max-megabytes if this machine has the memory."
        raise InputError(f"{label} {verb} more than the limit of {limit // 10**6:,} MB. {fix}")


def _consumed(file: BinaryIO, packed_per_byte: float) -> int:
    """How many bytes of the source the part of `file` that has been read stands for."""
    return int(file.tell() * packed_per_byte)


def _open_packed(file: BinaryIO, label: str, settings: FileSettings, packed_size: int) -> Any:
    """A stream of what the file holds, or None if it is no archive. A workbook is none."""
    start = file.read(16)
    file.seek(0)
    for magic, opener in _OPENERS.items():
        if start.startswith(magic):
            return opener(file)
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None
    with zipfile.ZipFile(file) as archive:
        check_unpacked(label, sum(member.file_size for member in archive.infolist()), packed_size, settings)
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return None
        return archive.open(_only_member(label, archive))


def _copy(
    stream: Any, path: Path, label: str, settings: FileSettings, consumed: Callable[[], int | None]
) -> Path:
    """Write `stream` to `path`, and stop at the limit. `consumed` gives the packed bytes read so far, if any."""
    with stream, path.open("wb") as out:
        while block := stream.read(BLOCK):
            check_unpacked(label, out.tell() + len(block), consumed(), settings)
            try:
                out.write(block)
            except OSError as error:
                problem = f"{label} cannot be unpacked in {path.parents[1]}: {error.strerror}."
                raise CstgError(f"{problem} Free space, or set TMPDIR.") from None
    return path


def _only_member(label: str, archive: zipfile.ZipFile) -> str:
    """The name of the one table in a zip file."""
    names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if names and all(name.endswith(".npy") for name in names):
        raise InputError(f"{label} holds NumPy arrays, not a table. Save them as CSV or Parquet, with names.")
    tables = [name for name in names if len(names) == 1 or name.lower().endswith((".csv", ".tsv", ".xlsx"))]
    if len(tables) != 1:
        raise InputError(f"{label} must hold one table, but holds {listing(names) or 'nothing'}. Unpack it.")
    return tables[0]
