"""Any source as a plain local file, unpacked within the size limit. Content decides, not the file's name."""

import bz2
import gzip
import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from cstg.config.table import FileSettings
from cstg.data.sources import Source, reaching
from cstg.errors import CstgError, InputError
from cstg.messages.phrases import listing

Format = Literal["text", "parquet", "feather", "workbook"]
BLOCK = 1 << 20
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, pa.ArrowException)

_PACKED: dict[bytes | tuple[bytes, ...], Callable[[str], Any]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(path, compression="zstd"),
    b"\x04\x22\x4d\x18": lambda path: pa.input_stream(path, compression="lz4"),
}
_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"ARROW1": "feather",
    b"FEA1\0": "feather",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def unpack(source: Source, settings: FileSettings, scratch: Path) -> tuple[Path, Format]:
    label, path = source.label, Path(source.path)
    with reaching(label):
        if not (source.is_local and path.is_file()):
            options = {"block_size": 0} if source.path.startswith("http") else {}
            with source.filesystem.open(source.path, "rb", **options) as stream:
                path = _copy(stream, label, settings, None, scratch)
        start = _start(path)
    packed_size = path.stat().st_size
    for _ in range(3):
        if not start:
            raise InputError(f"{label} is empty. Save or download it again.")
        try:
            opener = next((opener for magic, opener in _PACKED.items() if start.startswith(magic)), None)
            if opener:
                stream = opener(str(path))
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                with zipfile.ZipFile(path) as archive:
                    check_unpacked(label, sum(m.file_size for m in archive.infolist()), packed_size, settings)
                    if _WORKBOOK_PARTS.intersection(archive.namelist()):
                        return path, "workbook"
                    stream = archive.open(_only_member(label, archive))
            else:
                check_unpacked(label, path.stat().st_size, None, settings)
                return path, next(
                    (kind for magic, kind in _FORMATS.items() if start.startswith(magic)), "text"
                )
            with stream:
                path = _copy(stream, label, settings, packed_size, scratch)
        except DAMAGED:
            raise damaged(label) from None
        start = _start(path)
    raise InputError(f"{label} holds archives within archives. Unpack it, and give the table itself.")


def damaged(label: str) -> InputError:
    return InputError(f"{label} is truncated, damaged or locked with a password. Save or download it again.")


def check_unpacked(label: str, size: int, packed_size: int | None, settings: FileSettings) -> None:
    limit = (settings.max_megabytes or 8000) * 10**6
    if settings.max_megabytes is None and packed_size is not None:
        limit = min(limit, max(250 * 10**6, 200 * packed_size))
    if size > limit:
        raise InputError(
            f"{label} {'holds' if packed_size is None else 'decompresses to'} more than the limit of "
            f"{limit // 10**6:,} MB. Use a part of it, or raise --max-megabytes if this machine has "
            "the memory."
        )


def scratch_file(scratch: Path) -> Path:
    handle, name = tempfile.mkstemp(dir=scratch)
    os.close(handle)
    return Path(name)


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(16)


def _copy(stream: Any, label: str, settings: FileSettings, packed_size: int | None, scratch: Path) -> Path:
    path, size = scratch_file(scratch), 0
    with path.open("wb") as out:
        while block := stream.read(BLOCK):
            size += len(block)
            check_unpacked(label, size, packed_size, settings)
            try:
                out.write(block)
            except OSError as error:
                raise CstgError(
                    f"{label} cannot be unpacked in {scratch.parent}: {error.strerror}. Free space, or "
                    "set TMPDIR."
                ) from None
    return path


def _only_member(label: str, archive: zipfile.ZipFile) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.split("/")[-1].startswith(".")]
    if names and all(name.endswith(".npy") for name in names):
        raise InputError(
            f"{label} holds NumPy arrays, not a table. Save them as CSV or Parquet with column names."
        )
    tables = names if len(names) == 1 else [n for n in names if n.lower().endswith((".csv", ".tsv", ".xlsx"))]
    if len(tables) != 1:
        raise InputError(
            f"{label} must hold one table, but holds {listing(names) or 'nothing'}. Unpack it first."
        )
    return tables[0]
