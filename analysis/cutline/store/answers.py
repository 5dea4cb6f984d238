"""One model's answers, aligned with a sample's cases."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from cutline.policy.signals import DECIMALS, WHOLE
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.arrow import to_numpy
from cutline.schema.coded import Coded
from cutline.schema.engine import literal
from cutline.schema.prices import Price
from cutline.schema.tables import NO, YES
from cutline.stats.signals import Distributions, complement, yes_no_confidence
from cutline.store.alignment import Aligned, CaseIndex
from cutline.store.cache import Owner
from cutline.store.queries import alike, answered, over_tracks, own, together, yes_no
from cutline.store.scope import TrackScope

_TOP_OPTION = "options[list_position(probabilities, list_max(probabilities))]"


class Answers(Owner):
    """Arrays with one entry per case of the sample. They mirror `cutline.policy.signals`, to the last bit.

    `usable`: the model answered. `expected`: it was meant to, so `expected & ~usable` are the unscored cases.
    `score`: p(positive); 1 or 0 for a hard label; NaN without a positive class, or where only the top few options
    are stored and the positive one is not among them. `confidence`: the top probability; NaN for a hard label.

    `raw` answers have a score in their own units, and no prediction or confidence. `score` always rises with the
    positive class, so where a lower raw score is positive it holds the negative, and `sign` is -1.
    """

    def __init__(self, index: CaseIndex, model: str, variant: str) -> None:
        self.model, self.variant, self._index = model, variant, index
        self.raw, self.sign = False, 1
        #: No one threshold fits them: some are raw and some not, or they run both ways. They then have no score.
        self.mixed = False
        if not self._take_plain_probabilities():
            self._take_any()
        self.correct: Bools = np.zeros(index.n, dtype=bool) if self.raw else index.accepts(self.prediction)
        if wanted := [value for name, value in index.scope.where if name == "version"]:
            self._keep_versions(wanted)

    def _take_plain_probabilities(self) -> bool:
        """The commonest answers, which hold p(yes) and nothing else, need far less reading. False for any others."""
        index, part = self._index, self._index.scope.parts[0]
        if part.type != "noul" or not (len(index.scope.parts) == 1 or alike(index.scope)) or index.any_raw:
            return False
        read = self._read(lambda _: "CASE WHEN choice IS NULL THEN p END AS p")
        if read.table["p"].null_count or not len(read.rows):
            return False
        self._p = read.floats("p")
        self.usable: Bools = ~np.isnan(self._p)
        self.prediction = Coded(np.add(self._p >= 0.5, self.usable, dtype=np.int32) - 1, (NO, YES))
        self.score: Floats = complement(self._p) if part.positive == NO else self._p
        self.hard = np.zeros(index.n, dtype=bool)
        return True

    def _take_any(self) -> None:
        index, read = self._index, self._read(_core)
        self.usable = read.spread(np.ones(len(read.rows), dtype=bool), False)
        self.prediction, self.confidence = read.coded("prediction"), np.array(read.floats("top"))
        self.score = np.array(read.floats("p"))
        if read.table["p_no"].null_count < len(read.rows):
            self.score = np.where(np.isnan(self.score), complement(read.floats("p_no")), self.score)
        signs = self._raw_signs()
        self.raw, self.sign, self.mixed = any(signs), -1 if -1 in signs else 1, len(signs) > 1
        if self.raw:
            self._take_raw()
        whole = len(index.scope.parts) == 1 or alike(index.scope)
        for code, part in enumerate(index.scope.parts[: 1 if whole else None]):
            if part.type == "noul" and not self.raw:
                self._settle_yes_no(slice(None) if whole else index.track.codes == code, part)

    @cached_property
    def confidence(self) -> Floats:
        return _confidence(self._p)

    def _raw_signs(self) -> set[int]:
        """For each way in which the model's answers run: 1 or -1 for raw scores, and 0 for any others."""

        def track(_: int, part: TrackScope) -> str:
            mine = f"{own(part, 'a')} AND model = {literal(self.model)}"
            sign = f"CASE WHEN raw IS NULL THEN 0 WHEN lower = {part.positive == NO} THEN 1 ELSE -1 END"
            return f"SELECT DISTINCT {sign} AS sign FROM ({outputs}) a WHERE {mine}"

        index, columns = self._index, "track, question, model, raw, lower"
        outputs = f"SELECT {columns} FROM scored UNION ALL SELECT {columns} FROM counts WHERE raw IS NOT NULL"
        return set(index.read(over_tracks(index.scope, track))["sign"].to_pylist()) if index.any_raw else set()

    def _take_raw(self) -> None:
        read = self._read(lambda _: "raw, NULL::VARCHAR AS prediction")
        self.score = read.floats("raw") * (np.nan if self.mixed else self.sign) + 0.0
        self.prediction, self.confidence = read.coded("prediction"), np.full(len(self.score), np.nan)

    def _settle_yes_no(self, rows: Bools | slice, part: TrackScope) -> None:
        p = self.score[rows]
        self.confidence[rows] = _confidence(p)
        if (hard := np.isnan(p) & (self.prediction.codes[rows] >= 0)).any():
            p = np.where(hard, self.prediction.equals(YES)[rows], p)
        self.score[rows] = complement(p) if part.positive == NO else p
        self.usable[rows] &= ~np.isnan(p)

    def _keep_versions(self, wanted: list[str]) -> None:
        """A filter on the served version also drops this model's answers from its other versions."""
        served = np.logical_or.reduce([self.version.equals(version) for version in wanted])
        if served.any():
            self.usable &= served
            self.expected = self.expected & served
            self.confidence, self.score = (np.where(served, own, np.nan) for own in (self.confidence, self.score))

    @cached_property
    def expected(self) -> Bools:
        if self.usable.all():
            return self.usable
        table = self._index.read(f"SELECT row FROM sample WHERE NOT list_contains(assigned, {literal(self.model)})")
        expected = np.ones(self._index.n, dtype=bool)
        expected[to_numpy(table["row"])] = False
        expected |= self.usable
        return expected

    @cached_property
    def asked(self) -> Bools:
        """The cases with an answer or a failure on record."""
        if self.usable.all():
            return self.usable
        scored, failed = answered(self._index.scope, self.model)
        asked = self.usable.copy()
        asked[self._index.align(f"SELECT *, true AS asked FROM (({scored}) UNION ({failed}))").rows] = True
        return asked & self.expected

    @cached_property
    def hard(self) -> Bools:
        """Answers that are a label with no probability."""
        return self.usable & np.isnan(self.confidence) & (not self.raw)

    def cost(self, price: Price) -> Floats:
        """Dollars per request; NaN where unknown. Only the columns that the price needs are read."""
        by_token = price.input is not None or price.output is not None

        def column(name: str, needed: object) -> Floats:
            return self._numbers(name) if needed else np.broadcast_to(np.nan, self._index.n)

        return price.cost(
            column("input_tokens", by_token),
            column("output_tokens", by_token and price.output != 0),
            column("cost", not price.known),
            cached_tokens=column("cached_tokens", price.cached_input is not None),
            cache_write_tokens=column("cache_write_tokens", price.cache_write is not None),
        )

    @property
    def latency_ms(self) -> Floats:
        return self._numbers("latency_ms")

    @property
    def vendor(self) -> Floats:
        """The vendor's own `confidence` field."""
        return self._numbers("confidence")

    def _numbers(self, column: str) -> Floats:
        return self.cached(column, lambda: self._read(lambda _: column).floats(column))

    @cached_property
    def version(self) -> Coded:
        return self._read(lambda _: "version").coded("version")

    @cached_property
    def sequence(self) -> Ints:
        """When each answer arrived, comparable with `Sample.sequence`; 0 where there is none."""
        read = self._read(lambda _: "sequence::BIGINT AS sequence")
        return read.spread(to_numpy(read.table["sequence"]), 0)

    @property
    def distributions(self) -> Distributions:
        """The stored probabilities of every option; a yes/no answer has two, yes first."""
        return self.cached("distributions", self._distributions)

    def _distributions(self) -> Distributions:
        read = self._read(_listed)
        source = read.spread(np.arange(len(read.rows)), -1)
        options, listed = (
            read.table[name].take(source[source >= 0]).combine_chunks() for name in read.table.column_names
        )
        row = np.flatnonzero(source >= 0)[listed.value_parent_indices().to_numpy()]
        option = Coded.from_arrow(pa.chunked_array([options.flatten()]))
        p = listed.flatten().to_numpy(zero_copy_only=False, writable=True)
        missing = np.flatnonzero(np.isnan(p))  # the side of a yes/no answer that was not served
        p[missing] = complement(p[np.where(option.equals(YES)[missing], missing + 1, missing - 1)])
        return Distributions(row, option, p, read.n)

    def _read(self, columns: Callable[[TrackScope], str]) -> Aligned:
        def track(code: int, part: TrackScope) -> str:
            mine = f"{own(part, 'a')} AND model = {literal(self.model)} AND variant = {literal(self.variant)}"
            return f"SELECT {code} AS part, id, {columns(part)} FROM {_completed(self._index, part)} a WHERE {mine}"

        index = self._index
        if alike(index.scope):
            mine = f"model = {literal(self.model)} AND variant = {literal(self.variant)}"
            return index.align(
                f"SELECT part, id, {columns(index.scope.parts[0])} FROM {together(index.scope, 'scored')} a "
                f"WHERE {mine}"
            )
        return index.align_scan(index.scan_of(self.model, self.variant), over_tracks(index.scope, track))


def two_options(index: CaseIndex, part: TrackScope) -> tuple[str, ...]:
    """A choice's options, where its gold, answers and stated options hold just two and some answer lists only one."""

    def names(rows: str) -> list[str]:
        query = f"SELECT DISTINCT name FROM ({rows}) WHERE name IS NOT NULL LIMIT 3"
        return sorted(index.read(query)["name"].to_pylist())

    def find() -> tuple[str, ...]:
        mine = f"a WHERE {own(part, 'a')}"
        gold = f"SELECT gold AS name FROM labels {mine}"
        if len(names(gold)) > 2 or not names(f"SELECT id AS name FROM scored {mine} AND len(options) = 1 LIMIT 1"):
            return ()
        found = names(f"""{gold} UNION ALL SELECT unnest(gold_alt) FROM labels {mine}
            UNION ALL SELECT unnest(options) FROM questions {mine}
            UNION ALL SELECT unnest(options) FROM scored {mine} UNION ALL SELECT choice FROM scored {mine}""")
        return tuple(found) if len(found) == 2 else ()

    return index.cached(("two options", part.track), find) if part.type == "choice" else ()


def _completed(index: CaseIndex, part: TrackScope) -> str:
    """The scored answers. Of two options, the one that is not listed has the rest, taken in decimal."""
    if not (pair := two_options(index, part)):
        return "scored"
    first, second = map(literal, pair)
    p, unit = "probabilities[1]", f"{DECIMALS}::DOUBLE"
    digits = f"round({p} * {unit})"
    rest = f"CASE WHEN {digits} / {unit} = {p} THEN ({unit} - {digits}) / {unit} ELSE 1 - {p} END"
    other = f"CASE options[1] WHEN {first} THEN {second} ELSE {first} END"
    return f"""(SELECT * REPLACE (
        CASE WHEN len(options) = 1 THEN [options[1], {other}] ELSE options END AS options,
        CASE WHEN len(options) = 1 THEN [{p}, {rest}] ELSE probabilities END AS probabilities) FROM scored)"""


def _side(word: str, part: TrackScope) -> str:
    """The probability listed for yes or for no, where a yes/no question was answered as a choice."""
    return f"probabilities[list_position(list_transform(options, lambda o: {yes_no('o', part)}), '{word}')]"


def _core(part: TrackScope) -> str:
    if part.type == "noul":
        yes, no = f"coalesce(a.p, {_side(YES, part)})", f"CASE WHEN a.p IS NULL THEN {_side(NO, part)} END"
        likelier = f"coalesce({yes} >= 0.5, {no} <= 0.5)"
        prediction = (
            f"CASE WHEN choice IS NULL THEN {likelier} ELSE coalesce(({yes_no('choice', part)}) = '{YES}', "
            f"{likelier}) END"
        )
        return f"{yes} AS p, {no} AS p_no, NULL::DOUBLE AS top, {prediction} AS prediction"
    positive = f"{literal(part.positive)}::VARCHAR"
    score = f"""CASE WHEN {positive} IS NULL THEN NULL WHEN probabilities IS NULL THEN (choice = {positive})::DOUBLE
        ELSE coalesce(probabilities[list_position(options, {positive})],
                      CASE WHEN list_sum(probabilities) >= {WHOLE} THEN 0 END) END"""
    top, prediction = "list_max(probabilities)", f"coalesce(choice, {_TOP_OPTION})"
    return f"{score} AS p, NULL::DOUBLE AS p_no, {top} AS top, {prediction} AS prediction"


def _listed(part: TrackScope) -> str:
    if part.type != "noul":
        return "CASE WHEN a.probabilities IS NOT NULL THEN a.options END AS options, probabilities"
    yes, no = f"coalesce(a.p, {_side(YES, part)})", _side(NO, part)
    known = f"CASE WHEN coalesce({yes}, {no}) IS NOT NULL THEN"
    sides = f"[{yes}, CASE WHEN {yes} IS NULL THEN {no} END]"
    return f"{known} ['{YES}', '{NO}'] END AS options, {known} {sides} END AS probabilities"


def _confidence(p: Floats) -> Floats:
    """Arithmetic of several steps is about three times as fast on blocks that stay in the processor's cache."""
    return np.concatenate(list(map(yes_no_confidence, np.array_split(p, len(p) // 32_768 + 1))))
