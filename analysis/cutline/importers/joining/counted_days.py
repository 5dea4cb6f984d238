"""Stores counts. The files of one import add up, and together take the place of the earlier counts of their days."""

import uuid
from collections.abc import Sequence

from cutline.importers.grid import quoted
from cutline.importers.joining.placing import Joiner, Placement
from cutline.importers.joining.storing import Stored
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading
from cutline.schema.engine import literal
from cutline.schema.options import Option
from cutline.schema.results import percent
from cutline.schema.tables import BASE_VARIANT, COUNTED_DAY, DEFAULT_QUESTION, UNNAMED
from cutline.schema.wording import plural
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.views import Views

#: Rounding is pointed out where it can move a share by more than this.
COARSE = 0.01
_CELL = "slices, version, p, raw, lower, highest"


class CountStorer:
    """Takes all of an import's files of counts, each with its options, since one day may be spread over several."""

    def __init__(self, batch: Batch, files: Sequence[tuple[Reading, ImportOptions]]) -> None:
        self.batch, self.files, self.catalog = batch, files, Catalog.of(Views(batch.ledger))
        selects = (f"SELECT {number} AS file, * FROM ({self._placed(*file)})" for number, file in enumerate(files))
        batch.fetch(f"CREATE OR REPLACE TEMP TABLE _cells AS {' UNION ALL BY NAME '.join(selects)}")
        self._check_files_differ()
        only = Views(batch.ledger).only_questions
        named = "".join(f"WHEN track = {literal(track)} THEN {literal(name)} " for track, name in only.items())
        settled = f"CASE WHEN question <> '{UNNAMED}' THEN question {named} ELSE '{DEFAULT_QUESTION}' END"
        totals = f"sum(count) AS requests, sum(hash({_CELL}, count)) AS digest"
        batch.fetch(f"""
            CREATE OR REPLACE TEMP TABLE _days AS
            SELECT n.*, o.requests AS earlier
            FROM (SELECT {COUNTED_DAY}, {settled} AS asked, min(file) AS file, {totals} FROM _cells GROUP BY ALL) n
            LEFT JOIN (SELECT {COUNTED_DAY}, {totals} FROM counts GROUP BY ALL) o
            ON (n.track, n.asked, n.model, n.day) = (o.track, o.question, o.model, o.day)
            WHERE n.digest IS DISTINCT FROM o.digest""")
        self._check_days_are_whole()
        self._note_rounding()

    def store(self, number: int) -> Stored:
        """One of the files, without the days whose counts are there already."""
        batch, (reading, _), before = self.batch, self.files[number], len(self.batch.record.parts)
        own = f"FROM (FROM _cells WHERE file = {number}) SEMI JOIN _days USING ({COUNTED_DAY})"
        rows = batch.add("counts", f"SELECT * REPLACE ('{uuid.uuid4().hex[:12]}:' || id AS id) {own} ORDER BY row")
        [(requests,)] = batch.fetch(f"SELECT coalesce(sum(count), 0) {own}")
        [(days,)] = batch.fetch(f"SELECT count(earlier) FROM _days WHERE file = {number}")
        if days:
            reading.grid.note("days_recounted", f"it takes the place of the earlier counts of {plural(days, 'day')}.")
        tracks = tuple(name for (name,) in batch.fetch(f"SELECT DISTINCT track {own} ORDER BY 1"))
        parts = batch.record.parts[before:]
        return Stored(reading, Placement("", tracks), {}, parts, {"counts": rows}, {}, 0, 0, (), requests)

    def _placed(self, reading: Reading, options: ImportOptions) -> str:
        """With no ids to join by, counts go to the only track and model that they can be about."""
        grid, roles, tracks = reading.grid, reading.mapping.roles, self.catalog.tracks
        if options.append or options.variant not in (None, BASE_VARIANT):
            problem = f"Counts take no {Option('append' if options.append else 'variant')}."
            raise grid.error(problem, "Count all of a day's requests in one import.")

        def only(role: str, names: Sequence[str]) -> str:
            if len(names) > 1:
                raise grid.error(f"It could count the {role} {quoted(names)}.", f"Say which with {Option(role)}.")
            return names[0] if names else grid.stem

        fitting = [name for name, track in tracks.items() if options.model in track.models] or list(tracks)
        track = options.track or (grid.stem if "track" in roles else only("track", fitting))
        if not options.model and "model" not in roles:
            answering = self.catalog.models if "track" in roles else tracks[track].models if track in tracks else ()
            reading = reading.with_model(only("model", answering))
        elif "model" not in roles:
            reading = reading.with_model(str(options.model))
        joiner = Joiner(self.batch, reading, home=track, numbered=())
        [(select, _)] = joiner.selects(joiner.place(track=options.track), "counts", reading.tables["counts"])
        return select

    def _check_files_differ(self) -> None:
        twice = f"GROUP BY {COUNTED_DAY}, slices, version, p, raw HAVING min(file) < max(file) ORDER BY ALL LIMIT 1"
        for first, second, day in self.batch.fetch(f"SELECT min(file), max(file), day FROM _cells {twice}"):
            raise self.files[second][0].grid.error(
                f"It counts requests of {day or 'no day'} that {self.files[first][0].grid.name} counts too.",
                "Import them one at a time, the older first.",
            )

    def _check_days_are_whole(self) -> None:
        """A window such as "the last 7 days" cuts its first day short."""
        fewer = "SELECT file, day, requests, earlier FROM _days WHERE requests < earlier ORDER BY day"
        for file, day, requests, earlier in self.batch.fetch(fewer):
            reading, options = self.files[file]
            if not options.corrections:
                raise reading.grid.error(
                    f"It counts {requests:,} requests on {day or 'no day'}, where {earlier:,} were imported.",
                    f"Count whole days and all their slices. If it is right, add {Option('corrections')}.",
                )

    def _note_rounding(self) -> None:
        """A threshold is least sure just above the start of the range that the most requests are in."""
        [(share,)] = self.batch.fetch("""
            WITH ranges AS (SELECT track, question, model, coalesce(p, raw) AS low, highest, count FROM _cells),
            edges AS (SELECT track, question, model, unnest([low, highest]) AS score, unnest([count, -count]) AS step
                      FROM ranges WHERE highest > low),
            spanning AS (SELECT track, question, model,
                         sum(step) OVER (PARTITION BY track, question, model ORDER BY score) AS requests FROM edges)
            SELECT max(requests / total) FROM spanning
            JOIN (SELECT track, question, model, sum(count) AS total FROM ranges GROUP BY ALL)
            USING (track, question, model)""")
        if share and share > COARSE:
            message = f"its rounding can put up to {percent(share)} of the requests on the wrong side of a threshold."
            self.files[0][0].grid.note("coarse_counts", f"{message} Count again with more {Option('digits')}.")
