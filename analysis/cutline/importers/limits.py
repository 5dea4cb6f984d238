"""How much one file may hold. Past a limit the file is refused before the work is done."""

MIB = 1 << 20
GIB = 1 << 30

FILE_BYTES = 64 * GIB
UNPACKED_BYTES = 64 * GIB
#: Real data packs 5 to 50 times. Past `SMALL_BYTES`, a file may unpack to this many times its size.
PACKING_RATIO = 500
SMALL_BYTES = 256 * MIB
LINE_BYTES = 16 * MIB
#: Workbooks and JSON files that wrap their rows in one object are read whole.
WHOLE_BYTES = 256 * MIB
SHEET_CELLS = 30_000_000
#: A sheet that is nearly all empty may span this many.
SPARSE_CELLS = 2_000_000
NESTING = 500
#: Fields nested deeper than this stay JSON text.
FIELD_DEPTH = 5
COLUMNS = 5_000
OPTIONS = 4_096


def size_text(size: int) -> str:
    return f"{size / GIB:g} GiB" if size >= GIB else f"{size / MIB:g} MiB"
