"""Brings the documents of earlier workspace formats up to today's as they are read. The files change on the next write.

Format 2 may leave empty columns out of a part, commit the settings with the ledger, list changes to saved rules in the
ledger, keep a queue's later names in the settings, and withdraw a score. Format 1 does none of that.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any


def upgraded(name: str, document: dict[str, Any], version: int) -> dict[str, Any]:
    """`name` is that of the document's file."""
    if version < 2 and name.startswith("workspace.json"):
        _count_entries_at_undo(document["imports"])
    if version < 2 and name.startswith("settings.json"):
        _tell_rules_apart(document.get("rules", ()))
    return document


def job_names(order: dict[str, Any], status: dict[str, Any], entries: Iterable[str]) -> dict[str, Any]:
    """What a format 1 job was ordered under. `entries` are the times of the ledger's."""
    started = datetime.fromisoformat(status["started"]) if status.get("started") else datetime.now(UTC)
    since = _entries_before(entries, started.timestamp())
    return {"tracks": order["tracks"], "model": order["setup"]["name"], "since": since}


def _entries_before(entries: Iterable[str], moment: float) -> int:
    """Format 1 orders a job or an undo against the ledger's entries only by time. One of the same second came after."""
    return sum(datetime.fromisoformat(at).timestamp() < int(moment) for at in entries)


def _count_entries_at_undo(imports: list[dict[str, Any]]) -> None:
    for record in imports:
        if (undone_at := record["details"].get("undone_at")) is not None:
            earlier = _entries_before((other["at"] for other in imports), undone_at)
            record["details"]["undone_after"] = max(record["number"], earlier)


def _tell_rules_apart(rules: list[dict[str, Any]]) -> None:
    """Format 1 may hold two rules of one name, which no policy can."""
    names = set()
    for rule in rules:
        while rule["name"] in names:
            rule["name"] += "-2"
        names.add(rule["name"])
