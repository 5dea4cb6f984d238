"""Where the label stands in a language model's reply, and what its tokens say of each label's probability."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from cutline.importers.formats.tool import MARKS, Record
from cutline.importers.values import is_yes_no
from cutline.schema.chat_replies import Candidates

_KEYS = "answer|verdict|label|decision|classification|class|category|result|judge?ment|grade|rating|score"
#: "Verdict: no" outranks "the answer is true", which an explanation may say in passing.
_STATED, _MENTIONED = (
    re.compile(rf"(?<!</)\b(?:{_KEYS})\b[\s*\"']*{link}[\s:*\"'`\[]*([^\W_][\w-]*)", re.IGNORECASE)
    for link in (r"(?:is[\s*]*:|[:=>])", r"is\b")
)
_THOUGHT = re.compile(r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
_LINE, _WORD = re.compile(r"[^\n]*[^\W_][^\n]*"), re.compile(r"[^\W_][\w-]*")
#: A line of no more words than this is a label.
_MOST_WORDS = 3


class Span(NamedTuple):
    label: str
    start: int  # in the reply


def plain(text: str) -> str:
    return text.strip(MARKS).lower()


def find_label(reply: str, known: Collection[str]) -> Span | None:
    """`known` are labels that the file shows elsewhere. None if the reply is prose that plainly states none."""
    begin = thought.end() if (thought := _THOUGHT.match(reply)) else 0
    if reply[begin:].lstrip().startswith(("{", "```")) and (field := _json_field(reply, begin)):
        return field
    lines, words = list(_LINE.finditer(reply, begin)), list(_WORD.finditer(reply, begin))
    if not words:
        return None

    def is_label(word: re.Match[str]) -> bool:
        return word[0].lower() in known or (len(word[0]) > 1 and is_yes_no(word[0]))

    def whole_line(line: re.Match[str]) -> Span | None:
        own = list(_WORD.finditer(reply, *line.span()))
        return Span(plain(reply[own[0].start() : line.end()]), own[0].start()) if len(own) <= _MOST_WORDS else None

    def after(key: re.Match[str]) -> Span:
        rest = plain(reply[key.start(1) :].partition("\n")[0])
        return Span(rest if rest in known else key[1].lower(), key.start(1))

    first, last = (Span(word[0].lower(), word.start()) for word in (words[0], words[-1]))
    if is_label(words[0]) and not reply.startswith(" ", words[0].end()):
        return first
    if stated := list(_STATED.finditer(reply, begin)):
        return after(stated[-1])
    if len(lines) > 1 and (closing := whole_line(lines[-1])) and (closing.label in known or is_yes_no(closing.label)):
        opening = whole_line(lines[0])
        return opening if opening and opening.label in known else closing
    if mentioned := list(_MENTIONED.finditer(reply, begin)):
        return after(mentioned[-1])
    found = whole_line(lines[0]) or whole_line(lines[-1])
    return found or (last if is_label(words[-1]) else first if is_label(words[0]) else None)


def _json_field(reply: str, begin: int) -> Span | None:
    """The field named for a verdict, else the only short one that is no fraction."""
    with suppress(ValueError, RecursionError):
        fields, _ = json.JSONDecoder().raw_decode(reply, reply.index("{", begin))
        short = [
            key
            for key, value in fields.items()
            if isinstance(value, int) or (isinstance(value, str) and 0 < len(value.split()) <= _MOST_WORDS)
        ]
        named = [key for name in _KEYS.split("|") for key in short if re.fullmatch(f"(final_?)?{name}", key, re.I)]
        flags = [key for key in short if isinstance(fields[key], bool)]
        for keys in (named[:1], short, flags):
            if len(keys) == 1 and (at := re.compile(rf'"{re.escape(keys[0])}"\s*:\s*"?').search(reply, begin)):
                return Span(plain(str(fields[keys[0]])), at.end())
    return None


def label_shares(tokens: Sequence[Record], span: Span, known: Collection[str]) -> Candidates:
    """The listed words. A host lists tokens: one that begins just one label stands for it, and spellings add up."""
    labels, shares = {*known, span.label}, defaultdict[str, float](float)
    end, begun, mass, ceiling = 0, "", 1.0, 0.0
    for token in tokens:
        end += len(token["token"])
        if end <= span.start:
            continue
        listed = Candidates.at(token)
        ceiling = max(ceiling, mass * listed.ceiling)
        for text, share in listed.tokens:
            if (word := plain(begun + text)) and text != token["token"]:
                fitting = [label for label in labels if label.startswith(word) and not word.isdecimal()]
                shares[fitting[0] if len(fitting) == 1 else word] += mass * share
        if token["logprob"] is None:
            return Candidates(tuple(shares.items()), ceiling)
        begun, mass = begun + token["token"], mass * math.exp(float(token["logprob"]))
        if end >= span.start + len(span.label) or sum(label.startswith(plain(begun)) for label in labels) < 2:
            break
    shares[span.label] += mass
    return Candidates(tuple(shares.items()), ceiling)
