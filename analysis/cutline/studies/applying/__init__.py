"""Runs a policy over a file of responses or scores."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from cutline.importers.files import undamaged
from cutline.importers.grid import quoted
from cutline.importers.options import ImportOptions
from cutline.policy import Policy
from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.paths import check_output, opens_with
from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.studies.applying.output import EARLIER_OUTPUT, drafting
from cutline.studies.applying.reading import is_decision_log
from cutline.studies.applying.responses import decide_lines, opened
from cutline.studies.applying.tables import decide_table
from cutline.studies.applying.tally import Tally

#: One of these keys marks a line as a raw response.
_RESPONSE_KEYS = (b'"answers"', b'"noul"', b'"probabilities"', b'"picks"', b'"ok"')


@dataclass(frozen=True)
class Applied(Shown):
    summary: str
    n: int  # the responses that some rule applies to
    flagged: int  # those that some rule flags
    cautious: int  # those that some rule could not read, and so gave its safe action
    skipped: int  # the responses of tracks or questions with no rule, and those outside every rule's filter
    actions: dict[str, int]  # counted once for each rule that applies
    warnings: tuple[Notice, ...]


def apply(
    policy: Policy | str | Path,
    responses: str | Path,
    *,
    model: str | None = None,
    track: str | None = None,
    rule: str | None = None,
    allow_new_versions: bool = False,
    output: str | Path | None = None,
    **options: Any,
) -> Applied:
    """Decide each raw response of a JSON Lines file, or each row of any file that can be imported with `options`.

    `output` gets a row for each decision: CSV if its name ends in .csv, and otherwise JSON Lines.
    """
    path = Path(responses)
    if output is not None:
        inputs = [path] if isinstance(policy, Policy) else [path, Path(policy)]
        check_output(Path(output), opens_with(EARLIER_OUTPUT), inputs=inputs)
    policy = policy if isinstance(policy, Policy) else Policy.load(policy)
    rules = policy.matching(rule, track=track, model=model) or [policy.rule(rule, track=track, model=model)]
    mapped = ImportOptions.of(map=options.get("map")).map
    as_table = any(value for name, value in options.items() if name != "map") or set(mapped) - {("track", "")}
    with drafting(output) as draft:
        if not as_table and _holds_responses(path):
            tally = decide_lines(
                policy,
                rules,
                path,
                model=model,
                track=track,
                read_tracks=not mapped,
                allow_new_versions=allow_new_versions,
                draft=draft,
            )
        elif later := [
            own.name for own in rules if model not in (None, own.models[0].name) and "parts" not in own.options
        ]:
            raise InputError(
                f"{model} is a later model of {later[0]}, and a table is decided by a rule's first.",
                remedy="Give its raw responses.",
            )
        else:
            tally = decide_table(rules, path, options, track=track, allow_new_versions=allow_new_versions, draft=draft)
    counts, counted = tally.counts, ", ".join(f"{action} {count:,}" for action, count in tally.actions.most_common())
    warnings = [Notice("cautious", f"{n:,} took the safe action: {why}.") for why, n in tally.reasons.most_common(5)]
    warnings += _skip_notices(tally)
    if any("mixed_scales" in facts for own in rules for facts in own.options.get("reading", {}).values()):
        from cutline.rules.reading import scale_notices  # the rule engine takes a fifth of a second to import

        warnings += scale_notices(rules)
    return Applied(
        f"Decided {counts['n']:,} responses: {counted}." if counted else "No rule applies to any of these responses.",
        **{name: counts[name] for name in ("n", "flagged", "cautious", "skipped")},
        actions=dict(tally.actions),
        warnings=tuple(warnings),
    )


def _skip_notices(tally: Tally) -> Iterator[Notice]:
    if others := tally.other_tracks:
        message = (
            f"Skipped {plural(others.total(), 'response')} of {quoted(sorted(others), 3)}, which no rule that ran is "
            f"for. If that is the rule's track under another name, add {Option('map', 'track=')}."
        )
        yield Notice("other_tracks", message)
    for why, count in tally.outside.most_common(5):
        yield Notice("outside_rule", f"Skipped {plural(count, 'response')}: {why}.")
    for why, count in tally.unchecked.most_common(5):
        message = f"Decided {plural(count, 'response')} with no value to test, though {why}."
        yield Notice("filter_unchecked", message)


def _holds_responses(path: Path) -> bool:
    """A pipe is taken to, since it cannot be looked into; and so is an empty file."""
    if not path.is_file():
        return not path.is_dir()
    with opened(path) as file:
        first = islice(undamaged(iter(lambda: file.readline(1 << 22), b""), str(path)), 200)
        lines = [line.removeprefix(codecs.BOM_UTF8).strip() for line in first]
    records = [line for line in lines if line]
    whole_lines = not records or (records[0].startswith(b"{") and records[0].endswith(b"}"))
    is_table = any(b'"score"' in line and b'"answers"' not in line and b'"noul"' not in line for line in records[:1])
    is_table = is_table or any(map(is_decision_log, records))
    return (
        whole_lines and not is_table and (not records or any(key in line for line in records for key in _RESPONSE_KEYS))
    )
