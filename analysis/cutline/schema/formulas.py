"""Which cells a spreadsheet would run. Python, Arrow and DuckDB read these patterns alike."""

#: A cell that a spreadsheet takes for a formula, unless it is a number.
FORMULA = "^(?:[\\s\x0b\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*[=+\\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001
NUMBER = r"[+-]?\$?[0-9][0-9,]*(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?%?"
