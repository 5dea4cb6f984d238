"""How a question is put to a language model. Changing a word here needs a new `Kind.recipe`."""

from string import ascii_uppercase

from cutline.schema.tables import NO, YES
from cutline.scoring.messages import BadReplyError, Question

MOST_LETTERS = len(ascii_uppercase)


def lettered(question: Question) -> tuple[str, list[str]]:
    """The text that follows the state, and the one-token label of each option."""
    if question.type == "noul":
        meanings = [
            f"\nAnswer {word} if: {question.options[key]}"
            for key, word in ((YES, "yes"), (NO, "no"))
            if question.options[key]
        ]
        return f"\n\n{question.instructions}{''.join(meanings)}\nAnswer yes or no.", ["yes", "no"]
    if (count := len(question.options)) > MOST_LETTERS:
        raise BadReplyError(f"this back end reads at most {MOST_LETTERS} options, and the question has {count}")
    letters = list(ascii_uppercase[: len(question.options)])
    listed = "".join(f"\n{letter}. {text}" for letter, text in zip(letters, question.option_texts(), strict=True))
    return f"\n\n{question.instructions}\nOptions:{listed}\nAnswer with the letter of one option.", letters


def named(question: Question) -> tuple[str, list[str]]:
    """The same for a model that answers with an option's own name, of any length."""
    if question.type == "noul":
        return lettered(question)
    texts = question.option_texts()
    listed = "".join(f"\n- {text}" for text in texts)
    names = texts if question.type == "score" else list(question.options)
    return f"\n\n{question.instructions}\nOPTIONS:{listed}", names
