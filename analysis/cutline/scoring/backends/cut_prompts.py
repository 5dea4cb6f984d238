"""Whether a host cut a prompt without saying so, going by the tokens that it counted."""

import re

#: Scripts that are written without spaces: Thai, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
#: Runs of letters and of digits, which tokenizers split apart before they merge anything.
_WORDS = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)*|\d+")
_SMALLEST_WINDOW = 2048


def was_cut(prompt: str, tokens: float | None) -> bool | None:
    """None where the host gave no count.

    A prompt was cut if it has clearly more words than the host counted tokens. A host that cuts also counts a power of
    two, give or take the few tokens that it keeps from the start, and then four bytes a token is evidence enough.
    """
    if not tokens:
        return None
    if len(prompt) < tokens:
        return False
    window = 1 << (int(tokens) + 1).bit_length() - 1
    if window >= _SMALLEST_WINDOW and tokens - window <= 3 and len(prompt.encode(errors="replace")) > 4 * tokens:
        return True
    spaced, unspaced = _UNSPACED.subn(" ", prompt)
    words = len(_WORDS.findall(spaced) if spaced.isascii() else spaced.split())
    return 0.9 * words + unspaced / 5 > tokens + 32
