"""The steps from files to a batch of rows: read each, store it, and check the whole."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cutline.importers.checks.label_meanings import LabelMeanings
from cutline.importers.checks.scores import check_inherited_scale
from cutline.importers.checks.stored import check_levels, check_scales, count_matches
from cutline.importers.columns import float32
from cutline.importers.columns.case_ids import repeated_cases
from cutline.importers.columns.gold_column import NAMED_FOR_GOLD
from cutline.importers.formats.decision_logs import OtherScaleError
from cutline.importers.grid import Grid
from cutline.importers.joining.continuing import Continued, find_continued, twin_of
from cutline.importers.joining.counted_days import CountStorer
from cutline.importers.joining.names import continued, same_series
from cutline.importers.joining.replacing import check_older_rows, files_in_force, replace_earlier
from cutline.importers.joining.respelling import respell_gold
from cutline.importers.joining.storing import Stored, Storer, is_corrections
from cutline.importers.loading import load_grid, needs_reloading
from cutline.importers.mapping import map_columns
from cutline.importers.options import ImportOptions, mapped
from cutline.importers.reading import Reading, read_mapped
from cutline.importers.results import ImportedFile
from cutline.importers.sources.addresses import POSTGRES
from cutline.importers.uploads import Digested
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice, Progress
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.settings import Settings
from cutline.store.views import Views


@dataclass(frozen=True)
class _Read:
    source: Digested
    reading: Reading
    options: ImportOptions  # with those that it takes from the file that it continues
    continued: Continued | None

    @property
    def order(self) -> tuple[bool, bool]:
        """Cases go first, so that the rows that name no track find them. New cases are known by their answers."""
        first = "answers" if self.options.append else "labels"
        return self.options.append or not self.reading.declares_cases, first not in self.reading.tables

    @property
    def inherited(self) -> tuple[str, ...]:
        given = self.source.upload.options.stated()
        return tuple(name for name, value in self.options.stated().items() if given.get(name) != value)

    @property
    def placed_options(self) -> ImportOptions:
        """With the track and the model of the file that it continues."""
        options, before = self.options, self.continued
        return (
            replace(options, track=options.track or before.track, model=options.model or before.model)
            if before
            else options
        )


class Importer:
    """Reads files into a batch. `matches` has each file's cases and those already known, if they are counted."""

    def __init__(self, batch: Batch, settings: Settings, *, count_matches: bool = False) -> None:
        self.batch, self.meanings, self.count_matches = batch, LabelMeanings(settings, batch), count_matches
        self.files: list[ImportedFile] = []
        self.companions: list[dict[str, Any]] = []  # the same, as the ledger holds them
        self.has_choices = False  # whether some question of its tracks is not yes/no
        self.notices: list[Notice] = []
        self.matches: dict[str, tuple[int, int]] = {}

    def run(self, sources: Sequence[Digested], report: Progress) -> None:
        batch, read = self.batch, list[_Read]()
        earlier = [file for _, file in files_in_force(batch.ledger)]
        for done, source in enumerate(sources, 1):
            try:
                read.append(self._read(source, earlier, read))
            except OtherScaleError as log:  # a decision log states its own scales, and is read once on each
                for options in log.readings:
                    upload = replace(source.upload, options=options, recurring=False)
                    read.append(self._read(replace(source, upload=upload), earlier, read))
            report(done / len(sources) * 0.6)
        if replacing := [(file.source.upload.title, file.placed_options) for file in read if file.options.replace]:
            self._record(replaced=replace_earlier(batch, replacing))
        earlier = [file for _, file in files_in_force(batch.ledger)]
        single = [file for file in read if "counts" not in file.reading.tables]
        for done, file in enumerate(sorted(single, key=lambda file: file.order), 1):
            self._store(file, earlier, _track_of_log(file, single))
            report(0.6 + 0.4 * done / len(read))
        if counted := [file for file in read if "counts" in file.reading.tables]:
            self._store_counts(counted)
        if not batch.record.rows and all(file.growing for file in self.files):
            return
        if not batch.record.rows and any(file.corrections for file in self.files):
            raise InputError(
                "No label in the file differs from the one stored.", remedy="Correct its gold column first."
            )
        if not batch.record.rows:
            raise InputError(
                "The files hold no gold label, answer or case to store.", remedy="Check the mapping and the filters."
            )
        tracks = {track for file in self.files for track in file.tracks}
        catalog = Catalog.of(Views(batch.ledger))
        self.has_choices = any(
            q.type != "noul" for name in tracks & catalog.tracks.keys() for q in catalog.tracks[name].questions.values()
        )
        if spellings := respell_gold(batch, catalog, tracks):
            gold, answer = next(iter(spellings.items()))
            message = f"{len(spellings):,} gold label(s) are stored as the answers spell them: {gold!r} is {answer!r}."
            self.notices.append(Notice("gold_respelled", message))
        self.notices += self.meanings.check(catalog, tracks, spellings)
        self._record(
            files=self.companions,
            warnings=[asdict(notice) for notice in self.notices],
            settings=self.meanings.record(),
        )
        check_scales(batch, tracks)

    def _record(self, **details: Any) -> None:
        self.batch.record = replace(self.batch.record, details=self.batch.record.details | details)

    def _read(self, source: Digested, earlier: list[dict[str, Any]], read: list[_Read]) -> _Read:
        batch, upload, options = self.batch, source.upload, source.upload.options
        grid = load_grid(batch.database, batch.scratch, upload.path, options, name=upload.title)
        before = find_continued(batch, grid, source.content, options, earlier) if upload.recurring else None
        if before and not upload.prefilled:
            options = before.inherited(options)
            if needs_reloading(grid, upload.options, options):
                grid = load_grid(batch.database, batch.scratch, upload.path, options, name=upload.title)
        elif before and before.file["models"] and (options.track, options.model) != (before.track, before.model):
            before = replace(before, track=options.track, model=options.model) if options.track else None
        series = (file.reading.grid for file in reversed(read) if same_series(file.reading.grid.name, grid.name))
        grid.day_first = before.file.get("day_first") if before else next((own.day_first for own in series), None)
        mapping, options = upload.mapper(grid, options) if upload.mapper else (map_columns(grid, options), options)
        reading = read_mapped(mapping, batch.scratch, options)
        _check_has_ids(reading)
        if options.scale != upload.options.scale:
            check_inherited_scale(grid, reading.numbers, options.scale)
        return _Read(source, reading, options, before)

    def _store_counts(self, files: list[_Read]) -> None:
        storer = CountStorer(self.batch, [(file.reading, file.placed_options) for file in files])
        for number, file in enumerate(files):
            first, stored = self.batch.ledger.sequence + 1, storer.store(number)
            described = _described(file, stored, (first, self.batch.ledger.sequence))
            self.matches[file.source.digest] = (0, 0)
            self._add(replace(described, growing=True, numbered=False), file.reading.grid)

    def _add(self, described: ImportedFile, grid: Grid) -> None:
        self.notices += grid.notices
        self.files.append(described)
        self.companions.append(asdict(described))

    def _store(self, file: _Read, earlier: list[dict[str, Any]], home: str | None) -> None:
        batch, source, options, grid = self.batch, file.source, file.options, file.reading.grid
        earlier = [*earlier, *self.companions]
        if not file.continued and source.upload.recurring and not (options.track and options.model):
            file = replace(file, continued=find_continued(batch, grid, source.content, options, self.companions))
        if twin := twin_of(grid, source.content, earlier):
            options = replace(options, corrections=not options.append)  # the same rows, read in another way
        first, ledger = batch.ledger.sequence + 1, batch.ledger
        storer = Storer(
            batch,
            file.reading,
            options,
            file.continued,
            earlier,
            twin=twin,
            companions=self.companions,
            home=home,
            growing=source.upload.growing,
        )
        stored = storer.store()
        file = replace(file, continued=storer.continued)
        if stored.reading.numbered:
            self._record(numbered=sorted({*batch.record.details.get("numbered", ()), *stored.placement.tracks}))
        if self.count_matches:
            self.matches[source.digest] = count_matches(batch.database, ledger, stored.selects)
        described = _described(file, stored, (first, batch.ledger.sequence))
        if source.upload.recurring and not (options.corrections or source.upload.growing):
            check_older_rows(batch, ledger, grid, file.placed_options)
        # Of a file that was read in several ways, the last one counts.
        latest = {(other["content"], *other["tracks"], repr(other.get("questions"))): other for other in earlier}
        others = [other for other in latest.values() if other["content"] != source.content]
        check_levels(grid, asdict(described), others)
        self.meanings.remember(stored.reading, options, stored.parts, others)
        if not (
            file.continued and file.continued.file in self.companions and file.continued.file["inherited"] is not None
        ):
            _note_source(grid, file, storer.joiner.catalog, described)  # once for a run of files
        self._add(described, grid)


def _check_has_ids(reading: Reading) -> None:
    grid = reading.grid
    if (
        grid.name.startswith(POSTGRES)
        and reading.numbered
        and "id" not in reading.mapping.stated
        and "counts" not in reading.tables
    ):
        raise grid.error(
            "No column names the case, so a later import could not tell which rows are new.",
            f"Select an id, or name it with {mapped('id', 'COLUMN')}. To number the rows in their order, add "
            f"{mapped('id')} (no column).",
        )


def _track_of_log(file: _Read, read: list[_Read]) -> str | None:
    """For a table of labels that comes with its log: the track that the log would have had alone."""
    tables = [own for own in read if own.reading.mapping.kind == "table" and "id" in own.reading.mapping.roles]
    logs = [own for own in tables if "answers" in own.reading.tables]
    if not logs or "answers" in file.reading.tables or not any(own is file for own in tables):
        return None
    log, labels = logs[0].reading, file.reading
    if labels.declares_cases and not NAMED_FOR_GOLD.search(labels.grid.stem):
        return None  # a set of cases has a name of its own
    if not all(same_series(own.reading.grid.name, log.grid.name) for own in logs):
        return None  # they are several models' answers
    ids = [f"SELECT {own.reading.mapping.text('id')} AS id FROM {own.reading.grid.relation}" for own in (file, *logs)]
    shared = f"FROM ({ids[0]}) SEMI JOIN ({' UNION ALL '.join(ids[1:])}) USING (id) LIMIT 1"
    if not log.grid.connection.execute(shared).fetchall():
        return None
    return (logs[0].continued and logs[0].continued.track) or log.grid.stem


def _described(file: _Read, stored: Stored, sequences: tuple[int, int]) -> ImportedFile:
    reading, placement = stored.reading, stored.placement
    grid, mapping = reading.grid, reading.mapping
    answered = [c for part in stored.parts if part.table in ("answers", "counts", "steps") for c in part.contents]
    models = tuple(dict.fromkeys(content.name for content in answered if content.name))
    spelt = float32.spellings(grid, reading.numbers, several_models="model" in mapping.roles)
    if repeats := repeated_cases(mapping):
        grid.note("repeated_cases", f"its rows look like repeats: {repeats}")
    return ImportedFile(
        name=file.source.upload.title,
        digest=file.source.digest,
        content=file.source.content,
        options=file.options.stated(),
        kind=mapping.kind,
        records=grid.count(),
        roles={role: mapping.columns(role) for role in mapping.roles},
        tracks=placement.tracks if stored.parts else (),
        models=models,
        numbered=reading.numbered,
        rows=stored.rows,
        failures=stored.failures,
        standing=stored.standing,
        tool=grid.tool,
        superseded=stored.superseded,
        sequences=sequences,
        guessed_id=mapping.guessed_id,
        repeats=repeats,
        questions=tuple(sorted({content.question for content in answered if content.question})),
        float32=tuple(spelt.get(model, "") for model in models) if spelt else (),
        classes=reading.classes,
        corrections=is_corrections(reading),
        layout=grid.layout,
        titles=grid.titles,
        day_first=grid.day_first,
        raters=stored.raters,
        inherited=file.inherited if file.continued else None,
        id_prefix=placement.prefix,
        offset=max(placement.offset.values(), default=0),
        growing=file.source.upload.growing,
        objects=file.source.upload.objects,
        requests=stored.requests,
    )


def _note_source(grid: Grid, file: _Read, catalog: Catalog, described: ImportedFile) -> None:
    """Say which file it continues, or that it starts anew under a name like a known one."""
    given = file.source.upload.options
    if before := file.continued:
        read = ", ".join(str(Option(name)) for name in file.inherited if name != "track")
        named = [role for role in ("track", "model") if getattr(before, role) and not getattr(given, role)]
        if (read or named) and not (before.same_name or file.source.upload.prefilled):
            apart = f" To keep it apart, give {' or '.join(str(Option(role)) for role in named)}." if named else ""
            how = f", and takes its {read}" if read else ""
            grid.note("continues", f"it continues {Path(before.file['name']).name}{how}.{apart}")
        return
    for role, names, known in (
        ("track", described.tracks, catalog.tracks),
        ("model", described.models, catalog.models),
    ):
        if grid.stem in names and (other := continued(grid.stem, known)):
            advice = f"If it continues {other!r}, give it {Option(role, other)}, or join the two with {Action.RENAME}."
            grid.note("similar_name", f"it starts a new {role}, {grid.stem!r}. {advice}")
