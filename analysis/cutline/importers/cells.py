"""How a grid's cells are laid out on disk. DuckDB's planning slows with each column, so a wide file's go in lists."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby

from cutline.schema.engine import literal

#: A file with more columns than this is packed, this many to a list.
WIDE = 100
#: A role with more columns than this is read in one pass over their list, instead of one pass each.
MANY_COLUMNS = 8
_PACKED = re.compile(r"(w\d+)\[(\d+)\]")


class Packing:
    """`cells` is the SQL for each of a file's columns once it is staged. Those at `likely_roles` stay on their own."""

    def __init__(self, width: int, likely_roles: Collection[int] = ()) -> None:
        alone = {*range(width if width <= WIDE else 20), *sorted(likely_roles)[:WIDE]}
        rest = [index for index in range(width) if index not in alone]
        self._alone = sorted(alone)
        self._lists = {f"w{start}": rest[start : start + WIDE] for start in range(0, len(rest), WIDE)}
        places = {index: f"{name}[{n}]" for name, own in self._lists.items() for n, index in enumerate(own, 1)}
        self.cells = [places.get(index, f"c{index}") for index in range(width)]

    def select(self, texts: Sequence[str], clean: Callable[[str], str] | None = None) -> str:
        """The select list that stages these expressions, one for each column, each passed through `clean`."""
        columns = [f"{clean(texts[index]) if clean else texts[index]} AS c{index}" for index in self._alone]
        for name, own in self._lists.items():
            listed = f"[{', '.join(texts[index] for index in own)}]"
            cleaned = f"list_transform({listed}, lambda cell: {clean('cell')})" if clean else listed
            columns.append(f"{cleaned} AS {name}")
        return ", ".join(columns)

    @property
    def filled(self) -> str:
        """Whether a staged row holds anything."""
        alone = f"coalesce({', '.join(f'c{index}' for index in self._alone)}) IS NOT NULL"
        return f"({' OR '.join([alone, *(f'list_count({name}) > 0' for name in self._lists)])})"


def as_list(texts: Iterable[str]) -> str:
    """Some cells of a row as one list."""
    pieces = []
    for name, run in groupby(texts, key=lambda text: (match := _PACKED.fullmatch(text)) and match[1]):
        if name:
            pieces.append(f"list_select({name}, {constant([int(text[len(name) + 1 : -1]) for text in run], 'BIGINT')})")
        else:
            pieces.append(f"[{', '.join(run)}]")
    return pieces[0] if len(pieces) == 1 else f"flatten([{', '.join(pieces)}])"


def constant(items: Iterable[object], kind: str = "VARCHAR") -> str:
    """A list that is parsed as one value, however long it is."""
    return f"from_json({literal(json.dumps(list(items)))}, '[\"{kind}\"]')"
