"""Laya's budget: a question and its options share `head_max_len` tokens, and are cut without a word to fit."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import NO, YES
from cutline.scoring.messages import Question, Request

ENGLISH_BUDGET, OTHER_BUDGET = 192, 256
_LONGEST_OPTION, _KEPT_FOR_INSTRUCTIONS, _SHORTEST_OPTION, _SHORTEST_INSTRUCTIONS = 48, 16, 4, 8
#: What Laya reads where a yes/no question has no criteria.
_YES_NO_MEANINGS = {NO: "no, the statement does not hold", YES: "yes, the statement holds"}


def tokens_per_option(lengths: Sequence[int], budget: int) -> int | None:
    """How many tokens each option keeps, its marker included; None where the options fit."""
    if budget - sum(1 + min(length, _LONGEST_OPTION) for length in lengths) >= _KEPT_FOR_INSTRUCTIONS:
        return None
    return max(_SHORTEST_OPTION, (budget - _KEPT_FOR_INSTRUCTIONS) // len(lengths))


def tokens_for_instructions(lengths: Sequence[int], budget: int) -> int:
    """What the options leave."""
    kept = tokens_per_option(lengths, budget) or _LONGEST_OPTION + 1
    return max(_SHORTEST_INSTRUCTIONS, budget - sum(min(1 + length, kept, _LONGEST_OPTION + 1) for length in lengths))


def cuts_instructions(question: Question, budget: int, count: Callable[[str], int]) -> bool:
    room = tokens_for_instructions(_option_lengths(question, count), budget)
    return count(f"{question.type} question: {question.instructions}") > room


def option_budget_notices(
    requests: Iterable[Request], *, budget: int, option: str, count_tokens: Callable[[str], int] | None = None
) -> list[Notice]:
    """Without the checkpoint's own `count_tokens`, a token is four characters. `option` takes `head_max_len`."""
    count = lru_cache(maxsize=65536)(count_tokens or (lambda text: -(-len(text) // 4)))
    affected, wordy, worst = 0, 0, (budget, 0)
    for request in requests:
        cuts, questions = [], request.typed().values()
        for question in questions:
            lengths = _option_lengths(question, count)
            kept = tokens_per_option(lengths, budget) or _LONGEST_OPTION + 1
            if max(lengths, default=0) + 1 > kept:
                cuts.append((kept, len(lengths)))
        affected += bool(cuts)
        wordy += any(cuts_instructions(question, budget, count) for question in questions)
        worst = min([worst, *cuts])
    about, larger = "" if count_tokens else "about ", f"raise {Option(option, 'head_max_len=N')} from {budget}"
    notices = []
    if affected:
        message = (
            f"Laya will cut options short in {about}{affected:,} of the requests: with {worst[1]} options, each keeps "
            f"{worst[0]} tokens of its name and description, so it may not tell them apart. Offer fewer or shorter "
            f"options, or {larger}."
        )
        notices.append(Notice("options_cut", message))
    if wordy:
        message = (
            f"Laya will cut the end off the question in {about}{wordy:,} of the requests, so it may answer another "
            f"question than yours. Shorten it, or {larger}."
        )
        notices.append(Notice("instructions_cut", message))
    return notices


def _option_lengths(question: Question, count: Callable[[str], int]) -> list[int]:
    texts = question.option_texts()
    if question.type == "score":
        texts = [f"level {level}: {description}" for level, description in question.options.items()]
    elif question.type == "noul":
        texts = [f"{side}: {question.options[side] or meaning}" for side, meaning in _YES_NO_MEANINGS.items()]
    return [count(f" {text}") for text in texts]
