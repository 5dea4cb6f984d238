"""From a path to plain UTF-8 bytes under a name that DuckDB cannot mistake for a pattern."""

import bz2
import codecs
import gzip
import hashlib
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import chardet

from cutline.importers import limits
from cutline.importers.formats.folders import DATA_SUFFIXES, DATABASE_SUFFIXES, PACKED_SUFFIXES, partitions
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice

Format = Literal["delimited", "json", "parquet", "workbook", "numpy", "inspect", "duckdb", "sqlite"]

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
#: How a file of each binary format starts, and at which byte.
_SIGNATURES: dict[Format, tuple[int, bytes]] = {
    "parquet": (0, b"PAR1"),
    "numpy": (0, b"\x93NUMPY"),
    "duckdb": (8, b"DUCK"),
    "sqlite": (0, b"SQLite format 3\0"),
}
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030"),
)
_NO_TEXT = re.compile(rb"[-+.,\s\d\[\]eEnultrfasN]*")
#: A file with one of these names may still be text, as some programs export it; but not with control characters.
_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".npy", ".npz", ".eval", *DATABASE_SUFFIXES)
_CONTROL, _UTF16_MARKS = re.compile(rb"[\0-\x08\x0e-\x1a]"), (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CHUNK = limits.MIB


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path  # in the scratch folder: unpacked, and UTF-8 if it is text
    format: Format
    notices: tuple[Notice, ...] = ()


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """`runs/guard.v2.csv.gz` is `guard.v2`."""
    path = Path(name)
    if path.suffix.lower() in PACKED_SUFFIXES:
        path = path.with_suffix("")
    return path.stem if path.suffix.lower() in (*DATA_SUFFIXES, *DATABASE_SUFFIXES, ".txt", ".trec") else path.name


def file_digest(path: Path) -> str:
    """Of a file with its database log, if it has one; or of a partitioned folder's files and their names."""
    if path.is_dir():
        listed = "".join(f"{file.relative_to(path).as_posix()}:{file_digest(file)}" for file in partitions(path))
        return hashlib.sha256(listed.encode()).hexdigest()
    with _opened(path, str(path)) as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    logs = (path.with_name(path.name + ending) for ending in ("-wal", ".wal"))
    return digest + "".join(file_digest(log) for log in logs if log.is_file() and log.stat().st_size)


def scratch_file(scratch: Path, suffix: str = "") -> Path:
    return scratch / f"{uuid4().hex}{suffix}"


def open_source(path: Path, scratch: Path, *, name: str | None = None, encoding: str | None = None) -> Source:
    """Tell the format from the bytes, since extensions are often wrong."""
    name = name or str(path)
    plain = _unpacked(path, scratch, name)
    with plain.open("rb") as stream:
        head = stream.read(_CHUNK)
    for format, (place, signature) in _SIGNATURES.items():
        if head.startswith(signature, place) and (not place or b"\0" in head[:64]):
            return Source(name, plain, format)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Source(name, plain, _archive_format(plain, name))
    if head.startswith(b"version https://git-lfs"):
        raise InputError("This is a Git LFS pointer, not the data.", remedy="Run git lfs pull.", file=name)
    suffix = Path(name).suffix.lower()
    if suffix in _BINARY_SUFFIXES and _CONTROL.search(head) and not head.startswith(_UTF16_MARKS):
        raise InputError(f"This is a damaged {suffix} file.", remedy="Save or copy it again.", file=name)
    text, notices = _as_utf8(plain, head, scratch, name, encoding)
    with text.open(encoding="utf-8") as lines:
        start = lines.read(_CHUNK).lstrip()
    if not start:
        raise InputError("The file is empty.", remedy="Import a file with at least one row.", file=name)
    is_json = start.startswith("{") or (start.startswith("[") and start[1:].lstrip()[:1] in ("", *'{[]"'))
    is_json |= any(suffix.lower() in (".json", ".jsonl", ".ndjson") for suffix in Path(name).suffixes[-2:])
    return Source(name, text, "json" if is_json else "delimited", notices)


def _opened(path: Path, name: str) -> Any:
    try:
        if not path.is_file():
            raise InputError("This is not a regular file.", remedy="Check the path, or save it to a file.", file=name)
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(f"The file is over {limits.size_text(limits.FILE_BYTES)}.", remedy="Split it.", file=name)
        return path.open("rb")
    except OSError as error:
        raise InputError(
            f"Cannot read the file: {error.strerror}.", remedy="Check its permissions.", file=name
        ) from None


def _chunks(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _unpacked(path: Path, scratch: Path, name: str) -> Path:
    with _opened(path, name) as stream:
        head = stream.read(8)
    target = scratch_file(scratch)
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if head.startswith(magic)), None)
    if unpack is None:
        try:
            target.symlink_to(path.resolve())
        except OSError:
            shutil.copyfile(path, target)
        return target
    with path.open("rb") as raw, unpack(raw) as packed, target.open("wb") as out:
        for chunk in undamaged(_chunks(packed), name):
            out.write(chunk)
            if out.tell() > min(limits.UNPACKED_BYTES, max(limits.SMALL_BYTES, limits.PACKING_RATIO * raw.tell())):
                limit = f"{limits.PACKING_RATIO} times its size, or {limits.size_text(limits.UNPACKED_BYTES)}"
                remedy = "If it really is data, unpack it first."
                raise InputError(f"The file unpacks to more than {limit}.", remedy=remedy, file=name)
    return target


def undamaged(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    try:
        yield from chunks
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"The compressed file is damaged ({error}).", remedy="Copy it again.", file=name) from None


def _archive_format(path: Path, name: str) -> Format:
    members = {"xl/": path.stat().st_size}  # the older Excel format is no zip
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                members = {member.filename: member.file_size for member in archive.infolist()}
        except zipfile.BadZipFile as error:
            raise InputError(f"The archive is damaged ({error}).", remedy="Save it again.", file=name) from None
    format: Format
    if any(member.startswith("xl/") or member == "content.xml" for member in members):
        format = "workbook"
    elif members and all(member.endswith(".npy") for member in members):
        format = "numpy"
    elif members.keys() & {"header.json", "_journal/start.json"}:
        return "inspect"  # read a sample at a time
    else:
        remedy = "Unzip it and import the folder."
        raise InputError("This is a zip archive, not a workbook, an .npz or an .eval file.", remedy=remedy, file=name)
    if sum(members.values()) > 4 * limits.WHOLE_BYTES:
        limit = limits.size_text(4 * limits.WHOLE_BYTES)
        raise InputError(f"The file unpacks to more than {limit}.", remedy="Save it as CSV or Parquet.", file=name)
    return format


def _as_utf8(path: Path, head: bytes, scratch: Path, name: str, given: str | None) -> tuple[Path, tuple[Notice, ...]]:
    """The encoding is the one given, else the one that chardet finds in the file's start."""
    found = given or chardet.detect(head, max_bytes=_CHUNK, include_encodings=_ENCODINGS)["encoding"]
    encoding = codecs.lookup(found or "utf-8").name.replace("ascii", "utf-8")
    target = path if encoding == "utf-8" and not given else scratch_file(scratch)
    with path.open("rb") as stream, Path(os.devnull if target == path else target).open("wb") as out:
        try:
            recoded = (text.encode() for text in codecs.iterdecode(_chunks(stream), encoding))
            out.writelines(_within_line_limit(recoded, name))
        except UnicodeError as error:
            near = (
                error.object[max(0, error.start - 20) : error.end + 20] if isinstance(error, UnicodeDecodeError) else ""
            )
            raise InputError(
                f"This is not a text file in {encoding}, near {near!r}.",
                remedy=f"Name its encoding, as in {Option('encoding', 'cp1252')}, or save it as UTF-8 or Parquet.",
                file=name,
            ) from None
    message = f"{name} is not UTF-8 and was read as {encoding}. If its letters look wrong, set {Option('encoding')}."
    return target, () if given or encoding.startswith("utf") else (Notice("encoding", message),)


def _within_line_limit(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """A JSON document may be one long line, so there the limit is on each value."""
    starts = (b"[",) if {".jsonl", ".ndjson"} & {suffix.lower() for suffix in Path(name).suffixes} else (b"[", b"{")
    run, line, is_document = 0, 1, None
    for chunk in chunks:
        if is_document is None:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
            is_document = chunk.lstrip().startswith(starts)
        if is_document:  # a text in it runs on for as long as there is no quotation mark
            end = len(chunk) - 1 if _NO_TEXT.fullmatch(chunk) else chunk.rfind(b'"')
        else:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        run, line = run + len(chunk) if end < 0 else len(chunk) - end - 1, line + chunk.count(b"\n")
        if run > limits.LINE_BYTES:
            problem = (
                f"{'A value' if is_document else 'The line'} is longer than {limits.size_text(limits.LINE_BYTES)}."
            )
            remedy = "Shorten or drop any field that is this long, and write one row to a line."
            raise InputError(problem, remedy=remedy, file=name, line=line)
        yield chunk
