"""Inspect's logs, as `.eval` or JSON. Each scorer is a question, and each epoch after the first a variant."""

import json
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from cutline.importers import limits
from cutline.importers.files import Source
from cutline.importers.formats.tool import Record, Row, Tool, dig, has, milliseconds, whole
from cutline.importers.grid import Grid
from cutline.schema.errors import InputError

#: As Inspect's own metrics count them: correct, partly correct, incorrect and no answer.
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
#: A `target` with more values than this is a reference answer, not a label.
_MOST_LABELS = 10


def eval_samples(source: Source) -> Iterator[Record]:
    """The samples of an `.eval` file, which is a zip compressed with Zstandard."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def parsed(member: str) -> Any:
        if archive.getinfo(member).file_size > limits.WHOLE_BYTES:
            raise ValueError(f"{member} unpacks to more than {limits.size_text(limits.WHOLE_BYTES)}")
        return json.loads(archive.read(member))

    try:
        with zipfile.ZipFile(source.path) as archive:
            names = dict.fromkeys(archive.namelist())  # a retried sample is written again, and the last one stands
            model = dig(parsed("header.json" if "header.json" in names else "_journal/start.json"), "eval", "model")
            for name in names:
                if name.startswith("samples/") and name.endswith(".json"):
                    yield parsed(name) | {"eval_model": model}
    except (ValueError, TypeError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error, ZstdError) as error:
        raise InputError(f"Cannot read the log ({error}).", remedy="Copy it again.", file=source.name) from None


def _unwrap(document: Record) -> list[Any] | None:
    if not has(document.get("eval"), "task", "model"):
        return None
    return [sample | {"eval_model": document["eval"]["model"]} for sample in document.get("samples") or ()]


def _read(sample: Record) -> Iterator[Row]:
    metrics: Record = {}
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        parts = {f"{scorer}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {scorer: value}
        metrics |= {name: _number(part) for name, part in parts.items()}
    target, usage = sample.get("target"), dig(sample, "model_usage", sample["eval_model"])
    gold, *others = (target if isinstance(target, list) else [target]) or [None]
    roles = {
        "id": whole(sample["id"]),
        "model": sample["eval_model"],
        "variant": f"epoch {whole(sample['epoch'])}" if whole(sample["epoch"]) > 1 else None,
        "metrics": metrics or None,
        "gold": gold or None,
        "gold_alt": others or None,
        "state": _text(sample.get("input")),
        "error": dig(sample, "error", "message"),
        "version": dig(sample, "output", "model"),
        "input_tokens": dig(usage, "input_tokens"),
        "output_tokens": dig(usage, "output_tokens"),
        "cost": dig(usage, "total_cost"),
        "latency_ms": milliseconds(dig(sample, "output", "time") or sample.get("working_time")),
    }
    yield Row({"metadata": sample.get("metadata") or None}, roles)


def _number(value: object) -> object:
    if isinstance(value, str):
        return _GRADES.get(value, _GRADES.get(value.lower(), value))
    return int(value) if isinstance(value, bool) else value


def _text(given: Any) -> object:
    """Messages carry an id that is new in each epoch."""
    return (
        [{key: message.get(key) for key in ("role", "content")} for message in given]
        if isinstance(given, list)
        else given
    )


def _settle(grid: Grid) -> None:
    if len(grid.distinct(grid.preset_text("gold"), most=_MOST_LABELS + 1)) > _MOST_LABELS:
        grid.columns["target"] = grid.preset_text("gold")
        grid.drop_preset("gold", "gold_alt")
        grid.note("reference_answers", "its targets are reference answers, not labels, so they are not used as gold.")
    if "variant" in grid.preset:
        grid.note("epochs", "figures use the first epoch. The later ones are variants, which Audit compares with it.")


INSPECT = Tool("Inspect", lambda record: has(record, "eval_model", "epoch"), _read, _unwrap, _settle)
