"""From a path to plain UTF-8 bytes under a name that DuckDB cannot mistake for a pattern."""

import bz2
import codecs
import gzip
import hashlib
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from cutline.importers import limits
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice

Format = Literal["delimited", "json", "parquet", "workbook"]

DATA_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".jsonl",
    ".ndjson",
    ".json",
    ".parquet",
    ".pq",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
)
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CHUNK = limits.MIB


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path  # in the scratch folder: unpacked, and UTF-8 if it is text
    format: Format
    notices: tuple[Notice, ...] = ()


def stem(name: str) -> str:
    """`runs/guard.v2.csv.gz` is `guard.v2`."""
    path = Path(name)
    if path.suffix.lower() in PACKED_SUFFIXES:
        path = path.with_suffix("")
    return path.stem if path.suffix.lower() in (*DATA_SUFFIXES, ".txt") else path.name


def data_files(path: Path) -> list[Path]:
    """The file itself, or the data files under a folder in name order, without hidden and lock files."""
    if not path.is_dir():
        if not path.exists():
            raise InputError("There is no such file or folder.", remedy="Check the path.", file=str(path))
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
        and any(
            file.name.lower().endswith(kind + packed) for kind in DATA_SUFFIXES for packed in ("", *PACKED_SUFFIXES)
        )
    ]
    if not found:
        raise InputError(
            "The folder holds no data files.", remedy=f"Cutline reads {', '.join(DATA_SUFFIXES)}.", file=str(path)
        )
    return found


def file_digest(path: Path) -> str:
    with _opened(path, str(path)) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def scratch_file(scratch: Path, suffix: str = "") -> Path:
    return scratch / f"{uuid4().hex}{suffix}"


def open_source(path: Path, scratch: Path, *, name: str | None = None, encoding: str | None = None) -> Source:
    """Tell the format from the bytes, since extensions are often wrong."""
    name = name or str(path)
    plain = _unpacked(path, scratch, name)
    with plain.open("rb") as stream:
        head = stream.read(64 * 1024)
    if head.startswith(b"PAR1"):
        return Source(name, plain, "parquet")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        _check_workbook(plain, name)
        return Source(name, plain, "workbook")
    if head.startswith(b"version https://git-lfs"):
        raise InputError("This is a Git LFS pointer, not the data.", remedy="Run git lfs pull.", file=name)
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
        for chunk in _undamaged(_chunks(packed), name):
            out.write(chunk)
            if out.tell() > min(limits.UNPACKED_BYTES, max(limits.SMALL_BYTES, limits.PACKING_RATIO * raw.tell())):
                limit = f"{limits.PACKING_RATIO} times its size, or {limits.size_text(limits.UNPACKED_BYTES)}"
                remedy = "If it really is data, unpack it first."
                raise InputError(f"The file unpacks to more than {limit}.", remedy=remedy, file=name)
    return target


def _undamaged(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    try:
        yield from chunks
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"The compressed file is damaged ({error}).", remedy="Copy it again.", file=name) from None


def _check_workbook(path: Path, name: str) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                members = {member.filename: member.file_size for member in archive.infolist()}
        except zipfile.BadZipFile as error:
            raise InputError(f"The workbook is damaged ({error}).", remedy="Save it again.", file=name) from None
        if not any(member.startswith("xl/") or member == "content.xml" for member in members):
            raise InputError(
                "This is a zip archive, not a workbook.", remedy="Unzip it and import the folder.", file=name
            )
        size = sum(members.values())
    if size > 4 * limits.WHOLE_BYTES:
        limit = limits.size_text(4 * limits.WHOLE_BYTES)
        raise InputError(f"The workbook unpacks to more than {limit}.", remedy="Save the sheet as CSV.", file=name)


def _as_utf8(path: Path, head: bytes, scratch: Path, name: str, given: str | None) -> tuple[Path, tuple[Notice, ...]]:
    encoding = next((codec for mark, codec in _MARKS.items() if head.startswith(mark)), given)
    notices: tuple[Notice, ...] = ()
    if encoding is None:
        sample = head if head.count(0) > len(head) // 8 else _first_foreign_bytes(path, name)
        if sample is None:
            return path, ()
        encoding = _guess_encoding(sample, name)
        message = (
            f"{name} is not UTF-8 and was read as {encoding}. If its letters look wrong, set {Option('encoding')}."
        )
        notices = (Notice("encoding", message),)
    target = scratch_file(scratch)
    with path.open("rb") as stream, target.open("wb") as out:
        try:
            recoded = (text.encode() for text in codecs.iterdecode(_chunks(stream), encoding))
            out.writelines(_within_line_limit(recoded, name))
        except UnicodeError as error:
            problem = f"The file is not {encoding} text ({error})."
            raise InputError(problem, remedy=f"Set {Option('encoding')}, or save it as UTF-8.", file=name) from None
    return target, notices


def _first_foreign_bytes(path: Path, name: str) -> bytes | None:
    """Bytes around the first that are not UTF-8; None if all are."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as stream:
        try:
            for chunk in _within_line_limit(_chunks(stream), name):
                if not chunk.isascii() or decoder.getstate()[0]:
                    decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            if not error.object[: error.start].isascii() and error.start > 200:
                stream.seek(max(0, stream.tell() - len(error.object)) + error.start)
                raise InputError(
                    f"The file starts as UTF-8, but byte {stream.tell():,} is not.",
                    remedy=f"It is cut off or mixes encodings. Save it again as UTF-8, or set {Option('encoding')}.",
                    file=name,
                ) from None
            return error.object[max(0, error.start - 4096) : error.start + 65536]
    return None


def _guess_encoding(sample: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # A few accents fit many code pages equally well, and Western Windows is by far the commonest of them.
    matches = from_bytes(sample)
    best = matches.best()
    if best is None:
        raise InputError(
            "This is not a text file, a Parquet file or a workbook.",
            remedy=f"Save it as CSV, JSON Lines, Parquet or xlsx; if it is text, set {Option('encoding')}.",
            file=name,
        )
    western = (match for match in matches if "cp1252" in match.could_be_from_charset)
    return "cp1252" if any(match.chaos <= best.chaos + 0.1 for match in western) else best.encoding


def _within_line_limit(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    run, one_array = 0, None
    for chunk in chunks:
        if one_array is None:
            one_array = chunk.lstrip()[:1] in (b"[", b"{")  # JSON may be one long line; its reader limits each record
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        run = run + len(chunk) if end < 0 else len(chunk) - end - 1
        if run > limits.LINE_BYTES and not one_array:
            limit = limits.size_text(limits.LINE_BYTES)
            raise InputError(f"A line is longer than {limit}.", remedy="Write one row per line.", file=name)
        yield chunk
