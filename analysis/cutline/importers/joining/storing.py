"""Stores one file that has been read: in which track, under which ids, and whether it may replace what is there."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cutline.importers.checks.stored import check_scales, count_failures, keep_earlier_groups, keep_earlier_times
from cutline.importers.formats.openai_replies import OpenAI
from cutline.importers.joining import restarts
from cutline.importers.joining.continuing import Continued
from cutline.importers.joining.damaged_ids import repaired
from cutline.importers.joining.new_rows import new_rows
from cutline.importers.joining.other_raters import check_raters, raters_of
from cutline.importers.joining.overlaps import Overlap, compare
from cutline.importers.joining.placing import Joiner, Placement
from cutline.importers.joining.respelling import respelled
from cutline.importers.joining.shared_columns import check_counting, rejoined
from cutline.importers.joining.waiting_logs import keep_logs_whole
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, read_mapped
from cutline.importers.values import different_gold
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.store.batch import Batch
from cutline.store.ledger import Part
from cutline.store.views import same_key

#: Marks the list of doubtful labels that Audit writes for correcting.
DOUBT_COLUMN = "gold.doubt"
_COMPARED_ROWS = 20_000


@dataclass(frozen=True)
class Stored:
    reading: Reading
    placement: Placement
    selects: dict[str, list[tuple[str, bool]]]
    parts: tuple[Part, ...]
    rows: dict[str, int]
    superseded: dict[str, int]
    failures: int
    standing: int  # the failures that leave an earlier answer in place
    raters: tuple[str, ...]
    requests: int = 0  # that its counts add up to


class Storer:
    """`earlier` are the files in force, and `companions` those of them that came in this import.

    `twin` is an earlier import of the same bytes, and `home` the track of the log that these labels came with.
    Of a `growing` source, only the rows that it has not given before are stored.
    """

    def __init__(
        self,
        batch: Batch,
        reading: Reading,
        options: ImportOptions,
        continued: Continued | None,
        earlier: list[dict[str, Any]],
        *,
        twin: dict[str, Any] | None,
        companions: list[dict[str, Any]],
        home: str | None = None,
        growing: bool = False,
    ) -> None:
        self.batch, self.reading, self.options, self.continued = batch, reading, options, continued
        self.earlier, self.twin, self.grid = earlier, twin, reading.grid
        self.ledger, self.record = batch.ledger, batch.record
        self.same_name = continued.file if continued and continued.same_name else None
        self.home = (continued and continued.track) or home or self.grid.stem
        self.owner = self._owner(companions)
        by_row = growing and not (options.append and reading.numbered)
        self.read_before = [file for file in earlier if by_row and file["name"] == self.grid.name and "growing" in file]

    def _owner(self, companions: list[dict[str, Any]]) -> dict[str, Any] | None:
        """The earlier file whose cases these are. New labels belong to the new answers that they came with."""
        if self.options.ids_of:
            return restarts.file_named(self.reading, self.options.ids_of, self.earlier)
        logs = [file for file in companions if file["models"] and len(file["tracks"]) == 1]
        if self.options.append and "answers" not in self.reading.tables and len(logs) == 1:
            return logs[0] if logs[0]["numbered"] == self.reading.numbered else None
        return None

    def store(self) -> Stored:
        options, batch = self.options, self.batch
        placement = self._place()
        if self.twin and set(self.twin["tracks"]) == set(placement.tracks):
            self.same_name = self.twin
        own_model, reading = self.reading, self._with_earlier_model(self.reading)
        if known := self.owner or self.same_name:
            offset = dict.fromkeys(placement.tracks, known["offset"]) if known.get("offset") else {}
            placement = replace(placement, prefix=known.get("id_prefix", ""), offset=offset)
        is_new = (options.append and not self.owner) or self._is_another_class()
        if is_new and reading.numbered and not self.same_name:
            return self._as_new_cases(reading, placement)
        if not (known or is_new or reading.numbered or options.corrections):
            restarts.check_whose_ids(batch, reading, placement.tracks, self.earlier)

        stored = self._add(reading, placement)
        if stored.raters and "labels" in stored.superseded and not (is_new or options.corrections):
            labels = " UNION ALL ".join(f"({select})" for select, _ in stored.selects["labels"])
            check_raters(self.grid, self.ledger, labels, stored.raters, self.earlier)
        overlap = self._overlap(stored)
        doubt = overlap and overlap.doubt(reading)
        if is_new and reading.numbered and overlap and overlap.answers.alike:
            raise self.grid.error(
                f"It repeats the rows of {self._earlier_name}, which would then count twice.",
                f"To take that file's place, use {Option('replace')} instead of {Option('append')}.",
            )
        if is_new and (doubt or reading.numbered):
            return self._as_new_cases(reading, placement)
        if overlap and overlap.answers.unrelated and not doubt and not options.model:
            if reading is not own_model and not self.same_name:  # a dated name may be that of a model's version
                self.continued = None
                return self._add(own_model, placement)
            if self.same_name and Path(self.same_name["name"]).parent != Path(self.grid.name).parent:
                doubt = f"its answers differ from those in {self.same_name['name']}, whose name it shares"
        if doubt:
            check_scales(batch, placement.tracks)  # the plainer cause, where it is one
            raise self._refusal(doubt, stored)
        if reading.numbered and not options.corrections:
            self._check_positions(stored, overlap)
        return stored

    @property
    def _earlier_name(self) -> str:
        return Path(self.same_name["name"]).name if self.same_name else "an earlier file"

    def _is_another_class(self) -> bool:
        """A file for each class holds no case twice."""
        gold = self.continued and self.continued.file["options"].get("gold")
        return bool(gold and self.options.gold not in (None, gold) and not (self.same_name or self.options.corrections))

    def _place(self) -> Placement:
        """Where the rows go. What is known of their cases and their question may change how they are read."""
        batch, reading, options = self.batch, self.reading, self.options
        track = options.track
        if self.owner and "track" not in reading.mapping.roles:
            track = track or self.owner["tracks"][0]
        home, roles = track or self.home, reading.mapping.roles
        if track or "track" not in roles:
            neighbours = [file for file in self.earlier if home in file["tracks"]]
            if mapping := rejoined(batch, reading, options, home, neighbours):
                reading, track = read_mapped(mapping, batch.scratch, options), home
            elif neighbours and reading.mapping.kind != "steps":
                check_counting(batch, reading, options, home)
        is_whole = {"labels", "answers"} <= reading.tables.keys()
        repairable = "id" in reading.mapping.roles and reading.mapping.kind != "steps"
        if repairable and (mapping := repaired(batch, reading.mapping, home if is_whole else track)):
            reading = read_mapped(mapping, batch.scratch, options)
        self.joiner = Joiner(batch, reading, home=self.home, numbered=batch.ledger.holding(batch.record).numbered)
        placement = self.joiner.place(track=track)
        if reading.mapping.kind == "table" and "score" not in roles and (options.question or "question" not in roles):
            asked = self.joiner.asked_type(placement, options.question)
            if asked and asked != reading.type:
                reading = read_mapped(reading.mapping, batch.scratch, options, asked=asked)
        self.reading = reading
        return placement

    def _with_earlier_model(self, reading: Reading) -> Reading:
        model = self.continued and self.continued.model
        unnamed = not self.options.model and reading.constants.get("model") == self.grid.stem
        return reading.with_model(model) if model and unnamed and model != self.grid.stem else reading

    def _as_new_cases(self, reading: Reading, placement: Placement) -> Stored:
        self.batch.ledger, self.batch.record = self.ledger, self.record
        if reading.numbered:
            return self._add(reading, replace(placement, offset=self.joiner.last_numbers(placement.tracks)))
        prefix = restarts.new_prefix(reading, self.earlier)
        self.grid.note("ids_prefixed", f"its ids are taken, so they are stored with {prefix!r} in front.")
        tracks = placement.tracks if "track" in reading.mapping.roles else placement.tracks[:1]
        return self._add(reading, Placement(tracks[0], tracks, prefix=prefix))

    def _add(self, reading: Reading, placement: Placement) -> Stored:
        """In place of any earlier attempt."""
        batch, joiner = self.batch, self.joiner
        batch.ledger, batch.record = self.ledger, self.record
        self.grid.notices[:] = [
            notice for notice in self.grid.notices if notice.code not in ("time_kept", "group_kept", "log_joined")
        ]
        selects = {table: joiner.selects(placement, table, select) for table, select in reading.tables.items()}
        constants, rows = joiner.constants(placement, reading), dict.fromkeys(selects, 0)
        for table, parts in selects.items():
            for select, loose in parts:
                own = select
                if table == "cases":
                    own = keep_earlier_groups(batch, keep_earlier_times(batch, select, reading), reading)
                if table == "answers" and reading.grid.tool == OpenAI.name:
                    own = respelled(batch, own, placement.tracks)
                # A source's other queries give other fields of the same cases.
                before = [file for file in self.read_before if table != "cases" or file["layout"] == self.grid.layout]
                own = new_rows(batch, table, _without_known(table, own, reading), before)
                rows[table] += batch.add(table, own, loose=loose, constants=constants)
        added = batch.record.parts[len(self.record.parts) :]
        superseded = dict(Counter(batch.record.superseded) - Counter(self.record.superseded))
        if len(placement.tracks) == 1 and not placement.loose and not placement.prefix:
            keep_logs_whole(batch, self.ledger, reading, placement.tracks[0])
        return Stored(
            reading,
            placement,
            selects,
            added,
            rows,
            superseded,
            *count_failures(batch, added),
            raters_of(reading.mapping),
        )

    def _overlap(self, stored: Stored) -> Overlap | None:
        if not stored.superseded.keys() - {"questions"} or self.options.corrections or is_corrections(stored.reading):
            return None
        selects = {t: " UNION ALL ".join(f"({select})" for select, _ in parts) for t, parts in stored.selects.items()}
        step = 1 if stored.reading.numbered else self.grid.count() // _COMPARED_ROWS
        if step > 1:  # a sample is enough to accept; a refusal gives the whole counts
            sample = {table: f"FROM ({select}) WHERE hash(row) % {step} = 0" for table, select in selects.items()}
            overlap = compare(self.batch.database, self.ledger, stored.reading, sample)
            if max(overlap.gold.rows, overlap.answers.rows) > 1000 and not overlap.doubt(stored.reading):
                return overlap
        return compare(self.batch.database, self.ledger, stored.reading, selects)

    def _refusal(self, doubt: str, stored: Stored) -> InputError:
        reading, (track, *_) = stored.reading, stored.placement.tracks
        column = "+".join(reading.mapping.columns("id")) if reading.mapping.kind != "steps" else "task"
        keys = "It has no ids, so its rows are numbered like" if reading.numbered else f"Its values of {column!r} are"
        remedies = [
            f"If they are new cases, add {Option('append')}.",
            f"If they are corrections of the same cases, add {Option('corrections')}.",
        ]
        if self.same_name:
            remedies.insert(0, f"If it takes the place of {self._earlier_name}, add {Option('replace')}.")
        if "answers" in reading.tables and not self.options.model and "model" not in reading.mapping.roles:
            remedies.append(f"If they are another model's answers, name it with {Option('model')}.")
        return self.grid.error(f"{keys} those of cases in {track!r}, but {doubt}.", " ".join(remedies))

    def _check_positions(self, stored: Stored, overlap: Overlap | None) -> None:
        reading, tracks = stored.reading, stored.placement.tracks
        if stored.standing and ("labels" in reading.tables or "state" in reading.mapping.roles):
            raise self._refusal(f"{stored.standing:,} of its rows have no answer where that case has one", stored)
        if not self.same_name and not (overlap and overlap.same_cases):
            own = [self.owner] if self.owner else self.earlier
            restarts.check_positions(reading, tracks, own)
            if set(tracks) & self.joiner.catalog.tracks.keys() and not self.owner:
                message = "it has no ids, so its rows join the track's by position."
                self.grid.note("row_numbers_joined", f"{message} For new cases, use {Option('append')}.")


def is_corrections(reading: Reading) -> bool:
    """Whether it is the list of doubtful labels that Audit wrote."""
    return "labels" in reading.tables and DOUBT_COLUMN in reading.grid.columns


def _without_known(table: str, select: str, reading: Reading) -> str:
    """What stands beside answers adds to their cases. It does not restate them, which would slow every later query."""
    if table == "questions" and reading.mapping.kind == "table":
        return f"FROM ({select}) ANTI JOIN questions USING (track, id, question)"
    if table == "labels" and is_corrections(reading):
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
