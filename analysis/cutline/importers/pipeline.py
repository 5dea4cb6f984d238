"""The steps from files to a batch of rows: read each, place its rows in tracks, store them and check the whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from cutline.importers import float32
from cutline.importers.case_ids import repeated_cases
from cutline.importers.formats.openai_replies import OPENAI
from cutline.importers.grid import Grid
from cutline.importers.import_checks import (
    check_scales,
    count_failures,
    count_matches,
    keep_earlier_times,
    note_replaced_rows,
)
from cutline.importers.joining import Joiner, Placement
from cutline.importers.label_meanings import LabelMeanings
from cutline.importers.loading import load_grid
from cutline.importers.mapping import map_columns
from cutline.importers.names import continued
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, read_mapped
from cutline.importers.replacing import files_in_force, note_older_rows, replace_earlier
from cutline.importers.respelling import respelled
from cutline.importers.results import ImportedFile
from cutline.importers.shared_columns import check_counting, rejoined
from cutline.importers.uploads import Digested
from cutline.importers.values import different_gold
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice, Progress
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.settings import Settings
from cutline.store.views import same_key

#: Marks the list of doubtful labels that Audit writes for correcting.
DOUBT_COLUMN = "gold.doubt"


class Importer:
    """Reads files into a batch. `matches` has each file's cases and those already known, if they are counted."""

    def __init__(self, batch: Batch, settings: Settings, *, count_matches: bool = False) -> None:
        self.batch, self.meanings, self.count_matches = batch, LabelMeanings(settings, batch), count_matches
        self.files: list[ImportedFile] = []
        self.notices: list[Notice] = []
        self.matches: dict[str, tuple[int, int]] = {}

    def run(self, sources: Sequence[Digested], report: Progress) -> None:
        batch, readings = self.batch, []
        for done, upload in enumerate(source.upload for source in sources):
            grid = load_grid(batch.database, batch.scratch, upload.path, upload.options, name=upload.title)
            report((done + 0.6) / len(sources) * 0.6)
            readings.append(read_mapped(map_columns(grid, upload.options), batch.scratch, upload.options))
            report((done + 1) / len(sources) * 0.6)
        if replacing := [(s.upload.title, s.upload.options) for s in sources if s.upload.options.replace]:
            self._record(replaced=replace_earlier(batch, replacing))
        # Cases go first, so that the rows that name no track find them.
        order = sorted(
            zip(sources, readings, strict=True),
            key=lambda pair: (not pair[1].declares_cases, "labels" not in pair[1].tables),
        )
        for done, (source, reading) in enumerate(order, 1):
            self._store(source, reading)
            report(0.6 + 0.4 * done / len(order))
        if not batch.record.rows and any(file.corrections for file in self.files):
            raise InputError(
                "No label in the file differs from the one stored.", remedy="Correct its gold column first."
            )
        if not batch.record.rows:
            raise InputError(
                "The files hold no gold label, answer or case to store.", remedy="Check the mapping and the filters."
            )
        tracks = {track for file in self.files for track in file.tracks}
        self.notices += self.meanings.check(tracks)
        self._record(
            files=[asdict(file) for file in self.files],
            warnings=[asdict(notice) for notice in self.notices],
            settings=self.meanings.record(),
        )
        check_scales(batch, tracks)

    def _record(self, **details: Any) -> None:
        self.batch.record = replace(self.batch.record, details=self.batch.record.details | details)

    def _placed(
        self, reading: Reading, options: ImportOptions, earlier: list[dict[str, Any]]
    ) -> tuple[Reading, Joiner, Placement]:
        """Where the rows go. What is known of their cases and their question may change how they are read."""
        batch, track, home = self.batch, options.track, options.track or reading.grid.stem
        if track or "track" not in reading.mapping.roles:
            neighbours = [file for file in earlier if home in file["tracks"]]
            if mapping := rejoined(batch, reading, options, home, neighbours):
                reading, track = read_mapped(mapping, batch.scratch, options), home
            elif neighbours and reading.mapping.kind != "steps":
                check_counting(batch, reading, options, home)
        joiner = Joiner(batch, reading, numbered=batch.ledger.holding(batch.record).numbered)
        placement, roles = joiner.place(track=track, append=options.append), reading.mapping.roles
        if reading.mapping.kind == "table" and "score" not in roles and (options.question or "question" not in roles):
            asked = joiner.asked_type(placement, options.question)
            if asked and asked != reading.type:
                reading = read_mapped(reading.mapping, batch.scratch, options, asked=asked)
        return reading, joiner, placement

    def _store(self, source: Digested, reading: Reading) -> None:
        batch, options = self.batch, source.upload.options
        earlier = [*(file for _, file in files_in_force(batch.ledger)), *map(asdict, self.files)]
        reading, joiner, placement = self._placed(reading, options, earlier)
        grid, mapping = reading.grid, reading.mapping
        selects = {table: joiner.selects(placement, table, select) for table, select in reading.tables.items()}
        same_bytes = any(f["content"] == source.content and set(f["tracks"]) & set(placement.tracks) for f in earlier)
        by_position = reading.numbered and not options.append and not same_bytes
        if by_position and set(placement.tracks) & joiner.catalog.tracks.keys():
            note_replaced_rows(batch, grid, {table: parts[0][0] for table, parts in selects.items()})
        if options.append and not reading.numbered:
            grid.note("append", f"its rows have ids, so {Option('append')} changes nothing.")
        if reading.numbered:
            self._record(numbered=sorted({*batch.record.details.get("numbered", ()), *placement.tracks}))
        if self.count_matches:
            self.matches[source.digest] = count_matches(batch, selects)
        before, first = batch.record, batch.ledger.sequence + 1
        constants = joiner.constants(placement, reading)
        rows = {table: self._add(table, parts, reading, placement, constants) for table, parts in selects.items()}
        added = batch.record.parts[len(before.parts) :]
        failures, standing = count_failures(batch, added)
        if standing and by_position and ("labels" in selects or "state" in mapping.roles):
            raise grid.error(
                f"It has no ids, and {standing:,} of its rows have no answer where an earlier file's row of the same "
                "number has one. That answer would be paired with this file's case.",
                f"For new cases, add {Option('append')}. To replace the earlier file, take it back first with "
                f"{Action.UNDO}.",
            )
        models = [c.name for part in added if part.table in ("answers", "steps") for c in part.contents if c.name]
        models = list(dict.fromkeys(models))
        questions = {c.question for part in added if part.table == "answers" for c in part.contents if c.question}
        spelt = float32.spellings(grid, reading.numbers)
        self.meanings.remember(reading, options, added)
        note_older_rows(batch, grid, options)
        _note_similar_names(grid, joiner.catalog, placement.tracks, models)
        if repeats := repeated_cases(mapping):
            grid.note("repeated_cases", f"its rows look like repeats: {repeats}")
        self.notices += grid.notices
        self.files.append(
            ImportedFile(
                name=source.upload.title,
                digest=source.digest,
                content=source.content,
                options=options.stated(),
                kind=mapping.kind,
                records=grid.count(),
                roles={role: mapping.columns(role) for role in mapping.roles},
                tracks=placement.tracks if added else (),
                models=tuple(models),
                questions=tuple(sorted(questions)),
                float32=tuple(spelt.get(model, "") for model in models) if spelt else (),
                numbered=reading.numbered,
                rows=rows,
                failures=failures,
                standing=standing,
                tool=grid.tool,
                superseded=dict(Counter(batch.record.superseded) - Counter(before.superseded)),
                sequences=(first, batch.ledger.sequence),
                guessed_id=mapping.guessed_id,
                repeats=repeats,
                corrections=_is_corrections(reading),
            )
        )

    def _add(
        self,
        table: str,
        parts: list[tuple[str, bool]],
        reading: Reading,
        placement: Placement,
        constants: dict[str, str],
    ) -> int:
        batch, rows = self.batch, 0
        for select, loose in parts:
            own = keep_earlier_times(batch, select, reading) if table == "cases" else select
            if table == "answers" and reading.grid.tool == OPENAI.name:
                own = respelled(batch, own, placement.tracks)
            rows += batch.add(table, _without_known(table, own, reading), loose=loose, constants=constants)
        return rows


def _is_corrections(reading: Reading) -> bool:
    """Whether it is the list of doubtful labels that Audit wrote."""
    return "labels" in reading.tables and DOUBT_COLUMN in reading.grid.columns


def _note_similar_names(grid: Grid, catalog: Catalog, tracks: Sequence[str], models: Sequence[str]) -> None:
    for role, names, known in (("track", tracks, list(catalog.tracks)), ("model", models, catalog.models)):
        if grid.stem in names and (other := continued(grid.stem, known)):
            advice = f"If it continues {other!r}, give it {Option(role, other)}, or join the two with {Action.RENAME}."
            grid.note("similar_name", f"it starts a new {role}, {grid.stem!r}. {advice}")


def _without_known(table: str, select: str, reading: Reading) -> str:
    """What stands beside answers adds to their cases. It does not restate them, which would slow every later query."""
    if table == "questions" and reading.mapping.kind == "table":
        return f"FROM ({select}) ANTI JOIN questions USING (track, id, question)"
    if table == "labels" and _is_corrections(reading):
        same = f"{same_key('labels', 'n', 'o')} AND NOT {different_gold('n', 'o')}"
        same += " AND n.gold_alt IS NOT DISTINCT FROM o.gold_alt"
        return f"FROM ({select}) n ANTI JOIN labels o ON {same}"
    if table == "cases" and "labels" not in reading.tables and "answers" in reading.tables:
        fields = ("state", "group", "split", *({"time", "weight"} & reading.mapping.roles.keys()))
        same = " AND ".join(f'(n."{name}" IS NULL OR n."{name}" = o."{name}")' for name in fields)
        return f"""
            FROM ({select}) n ANTI JOIN (FROM cases WHERE declared) o ON n.track = o.track AND n.id = o.id AND {same}
            AND (n.slices IS NULL OR list_has_all(map_entries(o.slices), map_entries(n.slices)))"""
    return select
