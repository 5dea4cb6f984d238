"""Files in S3-compatible storage. A folder's listing is laid out on disk, so that it is read as a local folder is."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from cutline.importers import limits
from cutline.importers.formats import delta
from cutline.importers.formats.folders import data_files, partitions
from cutline.importers.sources.addresses import S3
from cutline.schema.errors import InputError

_ACCESS = "Check the address, and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
#: These folders, beside a table's partitions, say which of its files count.
_TABLE_LOGS = (delta.LOG, ".hoodie", "metadata")


class Download(NamedTuple):
    """A file, or a partitioned folder's new files. With no `objects`, all of it was imported before."""

    name: str
    path: Path
    objects: tuple[str, ...]


def download(address: str, folder: Path, *, options: str, known: Collection[str]) -> list[Download]:
    """Objects are known by a digest of their key, size and time, and of the `options` that they were read with."""
    key = address.removeprefix(S3).rstrip("/")
    if not re.fullmatch(r"[\w.-]+", key.partition("/")[0]) or re.search(r"[?&]\w+=", key):
        problem = f"Write {S3}BUCKET/KEY, with no keys or settings in it."
        raise InputError(problem, remedy="Those come from the environment, as for other S3 clients.")
    try:
        return list(_download(_client(), key, folder, options, known))
    except InputError as error:
        problem, remedy, file = error.problem, error.remedy, (error.file or "").replace(f"{folder}{os.sep}", S3)
    except (OSError, ValueError) as error:
        problem, remedy, file = f"Cannot read from S3 ({str(error).strip()}).", _ACCESS, ""
    raise InputError(problem, remedy=remedy, file=file or address)


def _client() -> Any:
    """Whatever the environment states is passed on, so that the library does not go looking for it."""
    from pyarrow.fs import S3FileSystem

    stated = os.environ.get
    endpoint = stated("AWS_ENDPOINT_URL_S3") or stated("AWS_ENDPOINT_URL") or None
    if endpoint and "@" in endpoint:
        raise InputError("The endpoint's address holds a login.", remedy=_ACCESS)
    return S3FileSystem(
        access_key=stated("AWS_ACCESS_KEY_ID") or None,
        secret_key=stated("AWS_SECRET_ACCESS_KEY") or None,
        session_token=stated("AWS_SESSION_TOKEN") or None,
        region=stated("AWS_REGION") or stated("AWS_DEFAULT_REGION") or ("us-east-1" if endpoint else None),
        endpoint_override=endpoint,
        connect_timeout=10,
        request_timeout=60,
    )


def _download(client: Any, key: str, folder: Path, options: str, known: Collection[str]) -> Iterator[Download]:
    root, listed = _listing(client, key)
    objects = {folder / info.path: info for info in listed if not {"", ".", ".."} & {*info.path.split("/")}}
    if not objects:
        raise InputError("There is no such file or folder.", remedy="Check the address.")
    for path in objects:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    marks = {
        path: hashlib.sha256(repr((info.path, info.size, info.mtime_ns, options)).encode()).hexdigest()[:16]
        for path, info in objects.items()
    }
    for unit in data_files(folder / root):
        is_delta = any((above / delta.LOG).is_dir() for above in (unit, *unit.parents) if folder in above.parents)
        if not unit.is_dir():
            members = [unit]
        elif is_delta:
            members = [path for path in objects if unit in path.parents or delta.LOG in path.parts]
        else:
            members = list(partitions(unit))
        new = [path for path in members if marks[path] not in known]
        wanted = members if is_delta and new else new
        for path in wanted:
            _copy(client, objects[path], path)
        for path in set(members) - set(wanted) if new else ():
            path.unlink()
            if path.parent == unit:
                (unit / "_SUCCESS").touch()  # it stays one table without its first part
        yield Download(S3 + unit.relative_to(folder).as_posix(), unit, tuple(marks[path] for path in new))


def _listing(client: Any, key: str) -> tuple[str, list[Any]]:
    """The file or folder that a key or a pattern stands for, and its objects."""
    from pyarrow.fs import FileSelector

    def under(prefix: str) -> list[Any]:
        found = client.get_file_info(FileSelector(prefix, recursive=True, allow_not_found=True))
        return [info for info in found if info.is_file]

    if "/" in key and (info := client.get_file_info(key)).is_file:
        return key, [info]
    root = re.sub(r"/[^/]*[*?].*", "", key)
    found = [
        info for info in under(root) if root == key or any(fnmatchcase(info.path, key + end) for end in ("", "/*"))
    ]
    if found and (table := re.sub(r"(/[^/=]+=[^/]*)+$", "", root)) != key:
        found += [info for log in _TABLE_LOGS for info in under(f"{table}/{log}") if "=" in key or log == delta.LOG]
    return root, found


def _copy(client: Any, info: Any, target: Path) -> None:
    if info.size > limits.FILE_BYTES:
        problem = f"The file is over {limits.size_text(limits.FILE_BYTES)}."
        raise InputError(problem, remedy="Split it, or import its counts.", file=S3 + info.path)
    with client.open_input_stream(info.path, compression=None) as stream, target.open("wb") as out:
        while block := stream.read(16 * limits.MIB):
            out.write(block)
