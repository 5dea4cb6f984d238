"""Bringing a job's cases into the workspace, and where they clash with those that it already holds."""

from contextlib import nullcontext
from dataclasses import replace

from cutline.importers.files import stem
from cutline.schema.engine import literal, path_literal
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.scoring.cases import Cases, collect, read_records
from cutline.scoring.queries import fetch
from cutline.scoring.recording import withdraw
from cutline.store.workspace import Workspace

#: Fewer texts than this may all be known to a track by chance.
_TELLING = 10
_TIDY = "CASE WHEN json_valid({0}) THEN json({0})::VARCHAR ELSE trim({0}) END"
_QUESTIONS = "MAP(VARCHAR, STRUCT(type VARCHAR, instructions VARCHAR, criteria JSON))"
_OTHER_TEXT = f"{_TIDY.format('held.state')} <> {_TIDY.format('given.state')}"
_OTHER_QUESTION = """given.questions[held.question].type <> held.type
    OR trim(given.questions[held.question].instructions) <> trim(held.instructions)
    OR CASE held.type
        WHEN 'choice' THEN list_sort(json_keys(given.questions[held.question].criteria)) <> list_sort(held.options)
        WHEN 'score' THEN json_array_length(given.questions[held.question].criteria) <> len(held.options) END"""


def import_cases(workspace: Workspace, cases: Cases, *, model: str) -> tuple[Notice, ...]:
    """As an import of their own, so that undoing one model's job leaves the cases for the others."""
    from cutline.importers.importing import Upload, import_uploads

    upload = Upload(cases.path, cases.importing, f"{stem(cases.name)}.jsonl")
    # Other texts or questions may have taken these ids since the same file was imported.
    replaced = bool(clashes(workspace, cases, model=model, is_base=True))
    try:
        with workspace.changing() if replaced else nullcontext(workspace) as draft:
            outdated = _outdated_answers(draft, cases, model) if replaced else []
            notices = import_uploads(draft, [upload], name=cases.name, again=replaced).warnings
            if outdated:
                with draft.importing(extend=draft.imports()[-1].number) as batch:
                    withdraw(batch, outdated, reason="the case's text or question has changed since it was scored")
    except InputError as error:  # its line is one of the copy, which has a case a line
        place = f"{cases.name}, case {error.line}" if error.line else cases.name
        raise InputError(error.problem, remedy=error.remedy, file=place) from None
    return tuple(replace(notice, message=notice.message.replace(upload.name, cases.name)) for notice in notices)


def _outdated_answers(workspace: Workspace, cases: Cases, model: str) -> list[dict[str, str]]:
    """The model's scores, in every variant, for a text or a question that these cases replace."""
    columns = ("track", "id", "question", "model", "variant", "type")
    query = f"""
        WITH given AS (FROM {_read(cases, state="VARCHAR", questions=_QUESTIONS)})
        SELECT {", ".join(columns)} FROM scored WHERE model = {literal(model)} AND (
            (track, id) IN (SELECT (track, id) FROM given JOIN cases held USING (track, id) WHERE {_OTHER_TEXT})
            OR (track, id, question) IN (
                SELECT (track, id, question) FROM given JOIN questions held USING (track, id)
                WHERE {_OTHER_QUESTION}))"""
    return [dict(zip(columns, row, strict=True)) for row in fetch(workspace, cases.tracks, query)]


def in_earlier_track(workspace: Workspace, cases: Cases) -> tuple[Cases, tuple[Notice, ...]]:
    """A file of an earlier one's series continues its track, if it asks the same and no id stands for another text."""
    from cutline.importers.joining.names import continued

    if cases.track_named or cases.numbered or not (track := continued(cases.name, workspace.catalog().tracks)):
        return cases, ()
    given = _read(cases, state="VARCHAR", questions="MAP(VARCHAR, STRUCT(instructions VARCHAR))")
    own = f"WHERE track = {literal(track)}"
    query = f"""
        SELECT 1 FROM (SELECT unnest(map_entries(questions)) AS entry FROM {given})
        ANTI JOIN (SELECT DISTINCT question, instructions FROM questions {own}) held
        ON entry.key = held.question AND trim(entry.value.instructions) IS NOT DISTINCT FROM trim(held.instructions)
        UNION ALL SELECT 1 FROM {given} given JOIN (FROM cases {own}) held USING (id)
        WHERE {_TIDY.format("held.state")} IS DISTINCT FROM {_TIDY.format("given.state")} LIMIT 1"""
    if fetch(workspace, {track: cases.n}, query):
        return cases, ()
    records = ((None, case) for case in read_records(cases.path))
    moved = collect(records, name=cases.name, track=track, importing=cases.importing, warnings=cases.warnings)
    message = f"{cases.name} continues the track {track!r}. To keep it apart, give {Option('track')}."
    return moved, (Notice("continues", message),)


def clashes(workspace: Workspace, cases: Cases, *, model: str, is_base: bool) -> list[Notice]:
    """Where the cases differ from those stored under the same ids, which join all models' answers to them.

    Raises where that would leave another model's answers, or gold, beside a text or a question that is not theirs.
    """
    query = f"""
        SELECT count(held.id), count(*) FILTER ({_OTHER_TEXT}),
               count(*) FILTER ((track, given.state) IN (SELECT (track, state) FROM cases WHERE state IS NOT NULL))
        FROM {_read(cases, state="VARCHAR")} given
        LEFT JOIN cases held USING (track, id)"""
    [(held, changed, renamed)] = fetch(workspace, cases.tracks, query)
    if not is_base:
        message = f"{plural(cases.n - held, 'case')} in this rewording match no case held. Score the base cases too."
        return [Notice("no_base", message)] if held < cases.n else []
    if not held:
        message = (
            f"The track holds the text of {plural(renamed, 'case')} under other ids, so these would count twice. If "
            f"they are the same cases, choose the column of those ids with {Option('map', 'id=COLUMN')}, or none if "
            "they were row numbers."
        )
        if renamed == cases.n >= _TELLING:
            raise InputError(message, remedy="Otherwise, name another track.", file=cases.name)
        return [Notice("same_text", message)] if renamed > cases.n / 2 else []
    if changed and cases.numbered:
        raise InputError(
            f"These cases have no ids, and {changed:,} of their row numbers stand for other texts on that track.",
            remedy="Add an id column, or name another track.",
            file=cases.name,
        )
    reworded = _changed_questions(workspace, cases, model)
    if not changed:
        return reworded
    problem = f"The text of {plural(changed, 'case')} differs from that held under the same id"
    others = f"SELECT track, id FROM scored WHERE model <> {literal(model)}"
    query = f"""
        SELECT count(*) FROM {_read(cases, state="VARCHAR", gold="JSON")} given JOIN cases held USING (track, id)
        WHERE {_OTHER_TEXT} AND ((track, id) IN (SELECT (track, id) FROM ({others}))
                             OR given.gold IS NULL AND (track, id) IN (SELECT (track, id) FROM labels))"""
    if fetch(workspace, cases.tracks, query)[0][0]:
        raise InputError(
            f"{problem}, and the workspace has gold or other models' answers for the old text.",
            remedy=f"For other cases, give other ids or another {Option('track')}; for a rewording, a "
            f"{Option('variant')}. If they are the same cases corrected, first bring the file in with {Action.IMPORT}.",
            file=cases.name,
        )
    return [Notice("text_changed", f"{problem}, and will replace it. For a rewording, name a variant."), *reworded]


def _read(cases: Cases, **types: str) -> str:
    """SQL for the track, the id and these fields of each case."""
    columns = ", ".join(f"{name}: '{kind}'" for name, kind in ({"track": "VARCHAR", "id": "VARCHAR"} | types).items())
    return f"read_json({path_literal(cases.path)}, columns = {{{columns}}}, format = 'newline_delimited')"


def _changed_questions(workspace: Workspace, cases: Cases, model: str) -> list[Notice]:
    query = f"""
        SELECT min(held.question), count(DISTINCT (track, id)), min(others.model)
        FROM {_read(cases, questions=_QUESTIONS)} given
        JOIN questions held USING (track, id)
        LEFT JOIN (FROM scored WHERE model <> {literal(model)}) others USING (track, id, question)
        WHERE {_OTHER_QUESTION}"""
    [(name, changed, other)] = fetch(workspace, cases.tracks, query)
    problem = f"For {plural(changed, 'case')}, the workspace holds the question {name!r} in other words or options"
    remedy = f"For a different question, give another {Option('question')} name or track; for a rewording, a variant."
    if other:
        raise InputError(f"{problem}, and {other} answered it in those.", remedy=remedy, file=cases.name)
    effect = "This model's answers will be replaced, but the gold and any saved threshold belong to the old question."
    return [Notice("question_changed", f"{problem}. {effect} {remedy}")] if changed else []
