"""OpenAI's chat completions and moderations: bare, in a Batch file, or under `response` in a record of the user's."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, dig, has, whole, without
from cutline.importers.grid import Grid
from cutline.importers.values import NO_WORDS, YES_WORDS

_REPLY = (
    *("id", "object", "model", "choices", "usage", "results", "error", "system_fingerprint", "service_tier"),
    *("flagged", "categories", "category_scores", "category_applied_input_types"),
)


def _is_reply(body: object) -> bool:
    results = has(dig(body, "results", 0), "category_scores") or has(body, "category_scores")
    return results or has(dig(body, "choices", 0), "message")


def _reply(record: Any) -> Any:
    return next(filter(_is_reply, (record, dig(record, "response"), dig(record, "response", "body"))), None)


def _recognises(record: Any) -> bool:
    return _reply(record) is not None


def _read(record: Record) -> Iterator[Row]:
    body, status = _reply(record), whole(dig(record, "response", "status_code"))
    fields = without(record, "response", "custom_id", "error", *(_REPLY if body is record else ()))
    own_id = None if str(record.get("id")).startswith(("batch_req", "chatcmpl", "modr")) else record.get("id")
    roles = {"id": record.get("custom_id", own_id), "version": dig(body, "model")}
    fields.pop("id", None)
    error = record.get("error") or dig(record, "response", "body", "error") or dig(record, "response", "error")
    if error or body is None or status not in (None, 200):
        reason = dig(error, "message") or error or (f"status {status}" if status else "no reply")
        yield Row(fields, roles | {"error": str(reason)})
    elif "choices" in body:
        tokens = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens", "cost": "cost"}
        usage = {role: dig(body, "usage", name) for role, name in tokens.items()}
        yield Row(fields, roles | usage | _chat(body["choices"][0]))
    else:
        results = body.get("results") or [body]
        for place, result in enumerate(results):
            numbered = {"id": f"{roles['id']}/{place}"} if roles["id"] is not None and len(results) > 1 else {}
            # A list that is as long as the results, such as their gold, has an entry for each.
            own = {key: v[place] if isinstance(v, list) and len(v) == len(results) else v for key, v in fields.items()}
            yield Row(own, roles | numbered | {"metrics": result["category_scores"]})


def _chat(choice: Record) -> Record:
    """The first token is the label. Its spellings add up, and yes and no share whatever the two of them hold."""
    if dig(choice, "message", "refusal") or choice.get("finish_reason") == "content_filter":
        return {"error": "refused"}
    tokens = dig(choice, "logprobs", "content") or ()
    first = next((token for token in tokens if _label(token["token"])), None)
    if first is None:
        return {"prediction": _label(dig(choice, "message", "content") or "") or None}
    shares: dict[str, float] = defaultdict(float)
    for candidate in first.get("top_logprobs") or [first]:
        if candidate["logprob"] is not None and (label := _label(candidate["token"])):
            shares[label] += math.exp(float(candidate["logprob"]))
    yes, no = (sum(shares.get(word, 0.0) for word in words) for words in (YES_WORDS, NO_WORDS))
    if not first.get("top_logprobs"):  # only the chosen token's is known
        yes, no = yes or (no and 1 - no), no or (yes and 1 - yes)
    return {"options": shares, "score": min(round(yes / (yes + no), 12), 1.0) if yes + no >= 0.5 else None}


def _label(text: str) -> str:
    return text.strip(" \t\r\n.!\"'*`").lower()


def _settle(grid: Grid) -> None:
    """The file answers yes or no if nine answers in ten do, and is otherwise a choice among its tokens."""
    if "options" not in grid.preset:
        return
    listed, two_sided = (grid.count(f"{grid.preset_text(role)} IS NOT NULL") for role in ("options", "score"))
    levels = grid.count(f"json_extract_string({grid.preset_text('options')}, '$.2')::DOUBLE >= 0.5")
    grid.drop_preset("prediction", "options" if two_sided >= 0.9 * listed and not levels else "score")


OPENAI = Tool("OpenAI", _recognises, _read, settle=_settle)
