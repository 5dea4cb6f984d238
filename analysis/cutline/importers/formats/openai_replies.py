"""OpenAI's chats, responses and moderations: bare, in a Batch file, or under `response` in a record of the user's."""

from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.reply_labels import find_label, label_shares, plain
from cutline.importers.formats.tool import Record, Row, Tool, dig, has, whole, without
from cutline.importers.grid import Grid, Wanted, quoted
from cutline.importers.values import NO_WORDS, YES_WORDS, is_yes_no
from cutline.schema.chat_replies import billed, with_provider
from cutline.schema.errors import InputError
from cutline.schema.options import Option

_REPLY = (
    *("id", "object", "model", "choices", "usage", "results", "error", "system_fingerprint", "service_tier"),
    *("flagged", "categories", "category_scores", "category_applied_input_types", "output"),
)
#: By role, its place in the `usage` of a chat and of a response.
_USAGE = {
    "input_tokens": (["prompt_tokens"], ["input_tokens"]),
    "output_tokens": (["completion_tokens"], ["output_tokens"]),
    "cached_tokens": (["prompt_tokens_details", "cached_tokens"], ["input_tokens_details", "cached_tokens"]),
}
_MOST_LABELS = 200


def _is_reply(body: object) -> bool:
    results = has(dig(body, "results", 0), "category_scores") or has(body, "category_scores")
    is_response = dig(body, "object") == "response" or dig(body, "output", 0, "type") in ("message", "reasoning")
    return results or is_response or has(dig(body, "choices", 0), "message")


def _reply(record: Any) -> Any:
    return next(filter(_is_reply, (record, dig(record, "response"), dig(record, "response", "body"))), None)


def _generated(body: Record) -> tuple[str, list[Record]] | None:
    """The text of a reply and its tokens; None if it is a refusal."""
    if choice := dig(body, "choices", 0):
        refused = dig(choice, "message", "refusal") or choice.get("finish_reason") == "content_filter"
        text, tokens = dig(choice, "message", "content"), dig(choice, "logprobs", "content")
    else:
        parts = [part for item in body.get("output") or () if item["type"] == "message" for part in item["content"]]
        refused = dig(parts, 0, "type") == "refusal" or dig(body, "incomplete_details", "reason") == "content_filter"
        text, tokens = dig(parts, 0, "text"), dig(parts, 0, "logprobs")
    if refused:
        return None
    return ("".join(token["token"] for token in tokens), tokens) if tokens else (text or "", [])


class OpenAI(Tool):
    name = "OpenAI"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.known = frozenset(map(plain, wanted.positive))  # the labels that this pass reads by
        self.seen = set(self.known)
        self.replies = self.without_label = 0
        self.unread = ""  # the first reply with no label

    @staticmethod
    def recognises(record: Any) -> bool:
        return _reply(record) is not None

    def read(self, record: Record) -> Iterator[Row]:
        body, status = _reply(record), whole(dig(record, "response", "status_code"))
        fields = without(record, "response", "custom_id", "error", *(_REPLY if body is record else ()))
        is_own_id = not str(record.get("id")).startswith(("batch_req", "chatcmpl", "modr", "resp_"))
        roles = {"id": record.get("custom_id", record.get("id") if is_own_id else None), "version": dig(body, "model")}
        roles["version"] = with_provider(roles["version"], body or {})
        fields.pop("id", None)
        error = record.get("error") or dig(record, "response", "body", "error") or dig(record, "response", "error")
        if error or body is None or status not in (None, 200):
            reason = dig(error, "message") or error or (f"status {status}" if status else "no reply")
            yield Row(fields, roles | {"error": str(reason)})
        elif "choices" in body or "output" in body:
            usage = {role: dig(body, "usage", *paths["choices" not in body]) for role, paths in _USAGE.items()}
            usage["cost"] = billed(body.get("usage"))
            if isinstance(gold := record.get("gold"), str):
                self._see(plain(gold))
            yield Row(fields, roles | usage | self._answer(body))
        else:
            results = body.get("results") or [body]
            for place, result in enumerate(results):
                numbered = {"id": f"{roles['id']}/{place}"} if roles["id"] is not None and len(results) > 1 else {}
                # A list that is as long as the results, such as their gold, has an entry for each.
                own = {k: v[place] if isinstance(v, list) and len(v) == len(results) else v for k, v in fields.items()}
                yield Row(own, roles | numbered | {"metrics": result["category_scores"]})

    def _see(self, label: str) -> None:
        if label and len(self.seen) < _MOST_LABELS:
            self.seen.add(label)

    def _answer(self, body: Record) -> Record:
        """Yes and no share whatever the two of them hold."""
        if (generated := _generated(body)) is None:
            return {"error": "refused"}
        text, tokens = generated
        self.replies += 1
        if (span := find_label(text, self.known)) is None:
            self.without_label += bool(text.strip())
            self.unread = self.unread or text.strip()
            return {"error": "the reply states no label"}
        self._see(span.label)
        if not tokens:
            return {"prediction": span.label}
        listed = label_shares(tokens, span, self.known)
        shares = dict(listed.tokens)
        sides = [sum(shares.get(word, 0.0) for word in words) for words in (YES_WORDS, NO_WORDS)]
        yes, no = listed.completed(sides)
        unlisted = sorted(self.known - shares.keys())
        shares |= zip(unlisted, listed.completed([0.0] * len(unlisted)), strict=True)
        return {"options": shares, "score": min(round(yes / (yes + no), 12), 1.0) if sum(sides) >= 0.5 else None}

    def learn(self) -> bool:
        """Labels other than yes and no may take several tokens, so they have to be known beforehand."""
        again = not all(map(is_yes_no, self.seen - self.known))
        if again:
            self.known, self.replies, self.without_label, self.unread = frozenset(self.seen), 0, 0, ""
        return again

    def settle(self, grid: Grid) -> None:
        """The file answers yes or no if nine answers in ten do, and is otherwise a choice among its labels."""
        if self.without_label > self.replies / 2 and not self.wanted.roles & {"score", "prediction", "options"}:
            raise InputError(
                f"In most replies no token can be told to be the label, as in {quoted([self.unread])}.",
                remedy=(
                    'Have the model give the label alone, in a last line, or in a JSON field "answer"; or map a field '
                    f"of your own with {Option('map', 'prediction=FIELD')}."
                ),
                file=grid.name,
            )
        if "options" not in grid.preset:
            return
        listed, two_sided = (grid.count(f"{grid.preset_text(role)} IS NOT NULL") for role in ("options", "score"))
        levels = grid.count(f"json_extract_string({grid.preset_text('options')}, '$.2')::DOUBLE >= 0.5")
        grid.drop_preset("prediction", "options" if two_sided >= 0.9 * listed and not levels else "score")
