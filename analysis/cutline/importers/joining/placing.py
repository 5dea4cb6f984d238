"""Where a file's rows belong when they name no track or no question."""

from collections.abc import Collection
from dataclasses import dataclass, field

from cutline.importers.grid import quoted
from cutline.importers.joining.overlaps import COUNTER
from cutline.importers.reading import Reading
from cutline.importers.rows.rows import unique
from cutline.importers.values import different_gold
from cutline.schema.engine import literal, literals
from cutline.schema.options import Option
from cutline.schema.tables import UNNAMED
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.views import Views


@dataclass(frozen=True)
class Placement:
    """`homes` maps ids to the tracks that know them; the other trackless rows go to `default`, loosely or for good."""

    default: str
    tracks: tuple[str, ...]
    homes: str | None = None
    loose: bool = False
    offset: dict[str, int] = field(default_factory=dict)  # added to row-number ids, by track
    prefix: str = ""  # put before each id
    mixed: bool = False  # some rows name their track and others do not


class Joiner:
    """`numbered` are the tracks whose ids are row numbers, which say nothing about another file's ids.

    `home` is the track of rows that have no other: that of the file's name, or of the file that it continues.
    """

    def __init__(self, batch: Batch, reading: Reading, *, home: str, numbered: Collection[str]) -> None:
        self.batch, self.reading, self.grid, self.numbered = batch, reading, reading.grid, numbered
        self.catalog = Catalog.of(Views(batch.ledger))
        self.home = home

    def place(self, *, track: str | None) -> Placement:
        mapping = self.reading.mapping
        named: list[str | None] = [track] if track or self.grid.count() else []
        if not track and "track" in mapping.roles:
            named = [name for (name,) in self.grid.fetch(f"DISTINCT {mapping.text('track')}", "ORDER BY 1")]
        tracks = tuple(name for name in named if name is not None)
        if None not in named or self.reading.numbered or mapping.kind == "steps":
            return Placement(track or self.home, tracks + (self.home,) * (None in named))
        trackless = f"{self.grid.relation} WHERE {mapping.text('track')} IS NULL"
        ids = f"SELECT DISTINCT {mapping.text('id')} AS id FROM {trackless}"
        if not tracks and {"labels", "answers"} <= self.reading.tables.keys():
            home = self._home_of_whole_file(ids)
            return Placement(home, (home,))
        return self._join_by_id(ids, tracks)

    def _matches(self, ids: str) -> str:
        """A table of each of these ids with the tracks that hold it: as a case, an answer, or a row that waits."""
        views = Views(self.batch.ledger)

        def held(table: str, rank: int, *, loose: bool) -> str:
            rows = views.rows(table, [part for part in views.of(table) if part.loose == loose])
            return f"SELECT id, track, {rank} AS rank FROM ({rows})" + (" WHERE declared" if table == "cases" else "")

        sources = [held(table, 0, loose=False) for table in ("cases", "labels", "questions")]
        sources += [held("answers", 1, loose=False)]
        if not self.reading.declares_cases:
            sources += [held("labels", 2, loose=True)]
        if self.reading.mapping.kind == "table":
            sources += [held("answers", 3, loose=True)]
        others = f"WHERE track NOT IN ({literals(self.numbered)})" if self.numbered else ""
        name = f"_matches_{self.batch.ledger.sequence}"
        self.batch.fetch(f"""
            CREATE OR REPLACE TEMP TABLE {name} AS SELECT id, track, rank >= 2 AS waits FROM (
                SELECT id, track, min(rank) AS rank FROM ({" UNION ALL ".join(sources)}) SEMI JOIN ({ids}) USING (id)
                {others} GROUP BY ALL)
            QUALIFY rank = min(rank) OVER (PARTITION BY id)""")
        return name

    def _join_by_id(self, ids: str, named: tuple[str, ...]) -> Placement:
        matches = self._matches(ids)
        self.batch.fetch(
            f"DELETE FROM {matches} WHERE track <> {literal(self.home)} "
            f"AND id IN (SELECT id FROM {matches} WHERE track = {literal(self.home)})"
        )
        if several := self.batch.fetch(
            f"SELECT id, list(track ORDER BY track) FROM {matches} GROUP BY id HAVING count(*) > 1 ORDER BY id LIMIT 1"
        ):
            case, tracks = several[0]
            row = self.grid.fetch("min(row)", f"WHERE {self.reading.mapping.text('id')} = {literal(case)}")[0][0]
            problem = f"The row names no track, and its id {case!r} is in several: {quoted(tracks)}."
            raise self.grid.error(problem, f"Say which with {Option('track')}.", row=row)
        loose = not self.reading.declares_cases
        if ("answers" in self.reading.tables or not loose) and self._contradicts(matches):
            self.batch.fetch(f"DELETE FROM {matches} WHERE track <> {literal(self.home)}")
            loose = False
        if self.reading.declares_cases:
            self.batch.fetch(f"UPDATE {matches} SET waits = false")
        joined = dict(self.batch.fetch(f"SELECT track, count(*) FROM {matches} GROUP BY 1 ORDER BY 1"))
        left = self.batch.fetch(f"SELECT count(*) FROM ({ids})")[0][0] - sum(joined.values())
        # A table stays in one piece: a log's unlabelled rows are the traffic of its labelled ones.
        home = next(iter(joined)) if len(joined) == 1 and self.reading.mapping.kind == "table" else self.home
        if left and loose and joined and (home not in joined or "answers" not in self.reading.tables):
            message = f"{left:,} ids match no case yet. They are in the track {home!r}"
            self.grid.note("waiting", f"{message} until cases with those ids arrive.")
        tracks = tuple(dict.fromkeys([*named, *joined, *[home] * bool(left)]))
        return Placement(home, tracks, matches if joined else None, loose, mixed=bool(named))

    def _contradicts(self, matches: str) -> bool:
        """Whether another track's cases with these ids have other gold or text, and so are other cases."""
        tables, tests = self.reading.tables, []
        elsewhere = f"(FROM {matches} WHERE track <> {literal(self.home)})"
        if "labels" in tables:
            tests.append(f"""
                SELECT o.track FROM ({tables["labels"]}) n JOIN {elsewhere} m USING (id)
                JOIN labels o ON o.track = m.track AND o.id = n.id AND o.label_set = n.label_set
                WHERE n.question IN (o.question, '{UNNAMED}') AND {different_gold("n", "o")}""")
        if "state" in self.reading.mapping.roles and "cases" in tables:
            tests.append(f"""
                SELECT o.track FROM ({tables["cases"]}) n JOIN {elsewhere} m USING (id)
                JOIN cases o ON o.track = m.track AND o.id = n.id WHERE trim(n.state) <> trim(o.state)""")
        if "time" in self.reading.mapping.roles and "answers" in tables and "cases" in tables:
            tests.append(f"""
                SELECT o.track FROM ({tables["cases"]}) n JOIN {elsewhere} m USING (id)
                JOIN cases o ON o.track = m.track AND o.id = n.id WHERE m.waits AND regexp_full_match(n.id, '{COUNTER}')
                GROUP BY 1 HAVING avg((n.time <> o.time)::INT) > 0.5""")
        found = self.batch.fetch(f"SELECT track FROM ({' UNION ALL '.join(tests)}) LIMIT 1") if tests else []
        if found:
            self._note_apart(f"its ids are in {found[0][0]!r} too, but with other gold, text or times")
        return bool(found)

    def _note_apart(self, reason: str) -> None:
        self.grid.note(
            "new_track", f"{reason}, so it is the track {self.home!r}. To put it elsewhere, use {Option('track')}."
        )

    def _home_of_whole_file(self, ids: str) -> str:
        """A file with its own gold and answers joins a track only if it is plainly about the same cases."""
        if self.home in self.catalog.tracks or not self.catalog.tracks:
            return self.home
        matches, total = self._matches(ids), self.batch.fetch(f"SELECT count(*) FROM ({ids})")[0][0]
        counts = dict(self.batch.fetch(f"SELECT track, count(*) FROM {matches} GROUP BY 1 ORDER BY 1"))
        likely: list[str] = [track for track, count in counts.items() if count > total / 2]
        if len(likely) == 1:
            self.batch.fetch(f"DELETE FROM {matches} WHERE track <> {literal(likely[0])}")
            if self._contradicts(matches):
                return self.home
            self.grid.note(
                "joined",
                f"its cases are those of {likely[0]!r}, which it joined. To keep it apart, use {Option('track')}.",
            )
            return likely[0]
        if counts:
            self._note_apart(f"some of its ids are in {quoted(counts)} too, but no one track has them all")
        return self.home

    def last_numbers(self, tracks: tuple[str, ...]) -> dict[str, int]:
        ids = " UNION ALL ".join(f"SELECT track, id FROM {table}" for table in ("cases", "labels", "answers"))
        last = "coalesce(max(TRY_CAST(id AS BIGINT)), 0)"
        return dict(
            self.batch.fetch(f"SELECT track, {last} FROM ({ids}) WHERE track IN ({literals(tracks)}) GROUP BY 1")
        )

    def only_question(self, track: str) -> str | None:
        questions = self.catalog.tracks[track].questions if track in self.catalog.tracks else {}
        labelled = [name for name, question in questions.items() if question.label_sets]
        candidates = labelled if len(labelled) == 1 and "labels" not in self.reading.tables else list(questions)
        return candidates[0] if len(candidates) == 1 else None

    def asked_type(self, placement: Placement, question: str | None) -> str | None:
        """The type that stated questions or earlier answers give to the file's question, if they agree."""
        views, types = Views(self.batch.ledger), set()
        for track in placement.tracks:
            name = question or self.only_question(track)
            typed = (c for part in views.parts for c in part.contents if c.track == track and c.type)
            if name and any(content.question in (name, UNNAMED) for content in typed):
                asked = self.catalog.tracks[track].questions.get(name) if track in self.catalog.tracks else None
                types.add(asked.type if asked else None)
        return types.pop() if len(types) == 1 else None

    def selects(self, placement: Placement, table: str, select: str) -> list[tuple[str, bool]]:
        """The rows of one table with track, id and question settled, and whether they are loose."""
        home, waits, join = "NULL", "NULL", ""
        if placement.homes:
            home, waits, join = "h.track", "h.waits", f"LEFT JOIN {placement.homes} h ON r.id = h.id"
        select = f"""
            SELECT r.* REPLACE (coalesce(r.track, {home}, {literal(placement.default)}) AS track),
                   r.track IS NULL AND coalesce({waits}, {placement.loose}) AS waits
            FROM ({select}) r {join}"""
        if placement.mixed:
            select = unique(self.grid, table, select)
        if placement.offset:
            added = " ".join(f"WHEN {literal(track)} THEN {last}" for track, last in placement.offset.items())
            counted_on = f"coalesce((TRY_CAST(id AS BIGINT) + CASE track {added} ELSE 0 END)::VARCHAR, id)"
            select = f"SELECT * REPLACE ({counted_on} AS id) FROM ({select})"
        if placement.prefix:
            key = "task" if table == "steps" else "id"
            select = f"SELECT * REPLACE ({literal(placement.prefix)} || {key} AS {key}) FROM ({select})"
        if table in ("questions", "labels", "answers", "counts"):
            select = self._with_questions(placement, select)
        if not placement.homes and not placement.mixed:
            return [(select, placement.loose)]
        return [(f"FROM ({select}) WHERE waits = {loose}", loose) for loose in (False, True)]

    def constants(self, placement: Placement, reading: Reading) -> dict[str, str]:
        """The text columns that hold one value in all the rows that `selects` gives."""
        found = reading.constants | ({"track": placement.tracks[0]} if len(placement.tracks) == 1 else {})
        if self._with_several_questions(placement):
            found.pop("question", None)
        return found

    def _with_several_questions(self, placement: Placement) -> dict[str, Collection[str]]:
        known = (self.catalog.tracks[track] for track in placement.tracks if track in self.catalog.tracks)
        return {track.name: track.questions for track in known if len(track.questions) > 1}

    def _with_questions(self, placement: Placement, select: str) -> str:
        """Name the question where the track has a choice of them; the views name it where there is just one."""
        names = []
        for track, questions in self._with_several_questions(placement).items():
            unnamed = f"question = '{UNNAMED}' AND track = {literal(track)}"
            if question := self.only_question(track):
                names.append(f"WHEN {unnamed} THEN {literal(question)}")
            elif self.batch.fetch(f"SELECT 1 FROM ({select}) WHERE {unnamed} LIMIT 1"):
                problem = f"The rows name no question, and the track {track!r} has {quoted(questions)}."
                raise self.grid.error(problem, f"Say which with {Option('question')}.")
        named = f"CASE {' '.join(names)} ELSE question END"
        return f"SELECT * REPLACE ({named} AS question) FROM ({select})" if names else select
