"""Reads files of scores through the importer, and stores nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cutline.importers.formats.folders import data_files
from cutline.importers.manifests import read_manifest
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, read_mapped
from cutline.policy.records import FORMAT
from cutline.policy.served import SHORT
from cutline.schema.engine import Connection
from cutline.schema.errors import InputError
from cutline.studies.file_passes import Need, Pass, passes_over, without_labels


@dataclass(frozen=True)
class Part:
    """What one file holds for some of the needs."""

    file: int
    needs: tuple[Need, ...]
    reading: Reading
    #: A SELECT of the track and the id of every row of the file; and whether `reading` has them all.
    keys: str
    whole: bool


def is_decision_log(start: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in start


def read_parts(
    connection: Connection, scratch: Path, path: Path, needs: Sequence[Need], fields: set[str], track: str | None
) -> Iterator[Part]:
    """`fields` are those that the rules read. A file's gold, weights and other columns play no part."""
    if path.suffix.lower() == ".toml":
        listed = read_manifest(path, base=None, overrides=ImportOptions()).files
        if any(isinstance(file, str) for file, _ in listed):
            raise InputError("The manifest names a database or a bucket.", remedy="Give files.", file=str(path))
        files = [(Path(file), own.stated()) for file, own in listed]
    else:
        files = [(file, {}) for file in data_files(path)]
    for number, (file, stated) in enumerate(files):
        for planned in passes_over(connection, scratch, file, needs, stated=stated, fields=fields, track=track):
            yield _read(planned, number, scratch, without_labels(planned.options, fields))


def _read(planned: Pass, file: int, scratch: Path, options: ImportOptions) -> Part:
    mapping = planned.mapping
    grid, name = mapping.grid, mapping.text("id") if "id" in mapping.roles else "row::VARCHAR"
    name = f"{grid.get('task')} || ':' || {grid.get('step')}" if mapping.kind == "steps" else name
    track = mapping.named("track", options.track, None)
    keys = f"SELECT {track}::VARCHAR AS track, {name} AS id FROM {grid.relation} WHERE {grid.answering}"
    # No number of six digits is spelt in another way as a 32-bit float, and respelling is slow.
    if options.float32 == SHORT and mapping.kind == "table" and "score" in mapping.roles:
        text = mapping.raw("score")
        if not grid.fetch("1", f"WHERE strlen({text}) > 7 + starts_with({text}, '0.')::INTEGER LIMIT 1"):
            options = replace(options, float32=None)
    return Part(file, planned.needs, read_mapped(planned.narrowed(mapping), scratch, options), keys, planned.whole)
