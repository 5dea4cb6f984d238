"""Next week's file: it has an earlier one's columns, so it continues that track and is read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from cutline.importers.columns.mapping import ALIASES
from cutline.importers.columns.times import read_times
from cutline.importers.grid import Grid
from cutline.importers.joining.names import look_alike, original, same_series
from cutline.importers.mapping import map_columns
from cutline.importers.options import ANSWER_ROLES, ImportOptions
from cutline.schema.engine import literals
from cutline.schema.errors import InputError
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.views import Views

_OF_THE_GOLD = ("positive", "missing", "time_format")
_OF_THE_SCORES = ("scale", "levels", "lower_is_positive", "missing_score", "classes")
_OF_THE_ROWS = ("question", "labels", "variant", "only", "skip")
#: So many earlier sources are compared with a file whose name does not tell.
_MOST_COMPARED = 5


@dataclass(frozen=True)
class Continued:
    """The earlier file, as the ledger describes it, and its one track and model if it has them."""

    file: dict[str, Any]
    track: str | None
    model: str | None
    same_name: bool = False

    def inherited(self, options: ImportOptions) -> ImportOptions:
        """The options, with the earlier file's in place of those that were not given."""
        before, said = ImportOptions.of(**self.file["options"]), options.given | options.stated().keys()
        answer_roles, own_roles = {*ANSWER_ROLES, "top"}, {role for role, _ in options.map}
        names = [*_OF_THE_GOLD, *_OF_THE_ROWS]
        if own_roles & answer_roles:
            own_roles |= answer_roles
        same_scores = all(
            before.mapped(role) == options.mapped(role) for role in dict(options.map).keys() & answer_roles
        )
        if same_scores and not said & {"scale", "levels"} and options.model in (None, self.model):
            names += _OF_THE_SCORES
        own_roles |= {"gold"} if options.gold is not None else set()
        pairs = sorted([*options.map, *(pair for pair in before.map if pair[0] not in own_roles)], key=lambda p: p[0])
        kept = {name: getattr(before, name) for name in names if name not in said}
        # A track that the user named holds its rows for good. Any other gives way to the rows' own cases.
        track = options.track or (self.track if before.track else None)
        return replace(options, map=tuple(pairs), track=track, **kept)


def find_continued(
    batch: Batch, grid: Grid, content: str, options: ImportOptions, earlier: Sequence[dict[str, Any]]
) -> Continued | None:
    """Files with just these columns go before those with a few more or fewer."""
    files = [file for file in earlier if file["kind"] != "steps"]
    alike = [file for file in files if file.get("layout") == grid.layout]
    if (found := _among(batch, grid, content, options, alike)) or any(file["content"] == content for file in files):
        return found
    near = [file for file in files if file.get("layout") != grid.layout and _reads_alike(grid, options, file)]
    return _among(batch, grid, content, options, near)


def _reads_alike(grid: Grid, options: ImportOptions, file: dict[str, Any]) -> bool:
    """Whether an export has gained or lost columns, but none that the earlier file's ids, answers or mapping need."""
    titles, before = set(grid.titles), set(file.get("titles", ()))
    nested = before and (before < titles or titles < before)
    if file.get("tool") != grid.tool or not (nested or same_series(file["name"], grid.name)):
        return False
    roles = {"id", *ANSWER_ROLES, "top", *(role for role, _ in file["options"].get("map", ()))}
    if file["kind"] == "systemone" or not file["models"]:
        names = ("answers", *(name for role in ANSWER_ROLES for name in (role, *ALIASES.get(role, ()))))
        answered = any(map(grid.find, names)) or any(map(options.mapped, ANSWER_ROLES))
        if answered != bool(file["models"]):
            return False
    needed = (column for role in roles for column in file["roles"].get(role, ()))
    return all(grid.find(column) or grid.find(column.partition(".")[0]) for column in needed)


def _among(
    batch: Batch, grid: Grid, content: str, options: ImportOptions, alike: list[dict[str, Any]]
) -> Continued | None:
    """The same bytes with other options keep only what they inherited: the user is changing how they are read."""
    if not alike:
        return None
    catalog = Catalog.of(Views(batch.ledger))
    if twin := twin_of(grid, content, alike):
        inherited = {name: value for name, value in twin["options"].items() if name in (twin.get("inherited") or ())}
        source = replace(_continued(twin | {"options": inherited}, catalog), same_name=True)
        return source if twin.get("inherited") is not None and _fits(source, options) else None
    sources = [source for file in reversed(alike) if _fits(source := _continued(file, catalog), options)]
    if named := [source for source in sources if original(source.file["name"]) == original(grid.name)]:
        return (found := _only(named, options)) and replace(found, same_name=True)
    if named := [source for source in sources if same_series(source.file["name"], grid.name)]:
        return _only(named, options)
    newest = list({_source_key(source): source for source in reversed(sources)}.values())[-_MOST_COMPARED:]
    if options.track and options.model:
        return next((source for source in reversed(newest) if source.model == options.model), None)
    return _only([source for source in newest if _follows(batch, grid, options, source)], options)


def twin_of(grid: Grid, content: str, earlier: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """The last import of these bytes under this name."""
    twins = (file for file in reversed(earlier) if file["content"] == content)
    return next((file for file in twins if original(file["name"]) == original(grid.name)), None)


def _continued(file: dict[str, Any], catalog: Catalog) -> Continued:
    """Answers that waited for their cases may have joined another track since."""
    tracks = [track for track in file["tracks"] if track in catalog.tracks]
    tracks = tracks or [name for name, track in catalog.tracks.items() if set(file["models"]) & set(track.models)]
    one_track = len(tracks) == 1 and ("track" not in file["roles"] or "track" in file["options"])
    one_model = len(file["models"]) == 1 and ("model" not in file["roles"] or "model" in file["options"])
    return Continued(file, tracks[0] if one_track else None, file["models"][0] if one_model else None)


def _fits(source: Continued, options: ImportOptions) -> bool:
    """A user who names the track or the model, and leaves out a variant, a label set or a filter, means none."""
    before, said = ImportOptions.of(**source.file["options"]), options.stated()
    compared = [name for name in (*_OF_THE_ROWS, "sheet", "table") if name in said]
    compared += _OF_THE_ROWS if options.track or options.model else ()
    same_part = all(getattr(before, name) == getattr(options, name) for name in compared)
    return same_part and options.track in (None, source.track)


def _source_key(source: Continued) -> object:
    return source.track, source.model, repr([source.file["options"].get(name) for name in _OF_THE_ROWS])


def _only(sources: list[Continued], options: ImportOptions) -> Continued | None:
    """The first, unless they went to different places."""
    sources = [source for source in sources if options.model == source.model] or sources
    return sources[0] if len(set(map(_source_key, sources))) == 1 else None


def _follows(batch: Batch, grid: Grid, options: ImportOptions, source: Continued) -> bool:
    """Columns as plain as id, score and gold may be another track's, so something more has to speak for it."""
    before = source.file["options"]
    if options.gold is not None and "gold" in before:
        return True
    inherited, trial = source.inherited(options), grid.copy()
    trial.day_first = source.file.get("day_first")
    try:
        for _, column in inherited.map:
            trial.open_path(column)
        mapping = map_columns(trial, inherited)
        time = "time" in mapping.roles and read_times(trial, mapping.text("time"), "", inherited.time_format)
    except InputError:
        return False
    tracks = f"track IN ({literals([source.track] if source.track else source.file['tracks'] or [''])})"
    if time and source.file["models"]:
        [(start, end)] = batch.fetch(f"SELECT min(time), max(time) FROM cases WHERE {tracks}")
        [(first, last)] = trial.fetch(f"min({time}), max({time})")
        if end and first and last > end and first >= end - (end - start) / 10:
            return bool(first - end <= 2 * max(end - start, timedelta(days=7)))
    if "id" not in mapping.roles:
        return False
    held = " UNION ALL ".join(f"SELECT id FROM {table} WHERE {tracks}" for table in ("labels", "answers"))
    own = f"SELECT {mapping.text('id')} AS id FROM {trial.relation} WHERE row <= 2000"
    if batch.fetch(f"FROM ({held}) SEMI JOIN ({own}) USING (id) LIMIT 1"):
        return False
    needed_mapping = not grid.headless and {"map", "positive"} & before.keys() and not options.stated()
    if options.track or needed_mapping or look_alike(source.file["name"], grid.name):
        return True
    number = r"TRY_CAST(regexp_extract(id, '\d+$') AS BIGINT)"
    return bool(batch.fetch(f"SELECT (SELECT min({number}) FROM ({own})) = max({number}) + 1 FROM ({held})")[0][0])
