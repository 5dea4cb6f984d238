"""The Export page's lines to paste into a service, for one of the user's rules."""

import json
from typing import Literal

import streamlit as st

from cutline.policy import Policy, PolicyError, Rule
from cutline.policy.table import Cut
from cutline.policy.targets.dialects import DIALECTS
from cutline.policy.targets.scores import Score
from cutline.policy.targets.sql import columns_of, cuts_of, score_key
from cutline.rules.saved.export import runtime_archive, vectors_text
from cutline.rules.saved.reopening import kind_of
from cutline.ui import url_state
from cutline.ui.text import plain

_LANGUAGES = {"python": "Python", "typescript": "TypeScript", "sql": "SQL"}
_LOG = "For Monitor, log this as a line of JSON, and import the log."


def usage(policy: Policy) -> None:
    st.subheader("Use it", anchor=False)
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        language = url_state.choice("Language", _LANGUAGES, "language", style="buttons", label_visibility="collapsed")
        names = [rule.name for rule in policy.rules]
        name = url_state.choice("Rule", names, "used", width=320, label_visibility="collapsed") if names[1:] else None
    rule = policy.rule(name)
    code, files = st.columns([4, 1])
    if language == "sql":
        with controls:
            titles = {key: dialect.title for key, dialect in DIALECTS.items()}
            dialect = url_state.choice("Database", titles, "dialect", width=160, label_visibility="collapsed")
        try:
            with code:
                expression = _sql(policy, rule, dialect)
        except PolicyError as refusal:
            code.info(plain(str(refusal)))
        else:
            files.download_button("Download SQL", expression, "action.sql", on_click="ignore", width="stretch")
    else:
        is_python = language == "python"
        code.code(_python(rule) if is_python else _typescript(rule), language=language, wrap_lines=True)
        files.download_button(
            "Download runtime",
            lambda: runtime_archive("python" if is_python else "js"),
            "cutline-runtime.zip" if is_python else "cutline-js.zip",
            on_click="ignore",
            width="stretch",
        )
        where = "or install Cutline" if is_python else "for Node or a browser"
        files.caption(f"Unzip it beside your code and the policy, {where}. It has no dependencies.")
    help = "Cases at and beside every threshold, with their right actions, for testing a port to any language."
    files.download_button(
        "Test vectors", lambda: vectors_text(policy), "vectors.json", on_click="ignore", help=help, width="stretch"
    )


def _response(rule: Rule) -> str:
    if "parts" in rule.options:
        return "each model's parsed JSON reply, by its name" if rule.models[1:] else kind_of(rule).given
    if rule.question_type != "noul" or rule.signal == "vendor":
        return kind_of(rule).given
    return f"{kind_of(rule).given}, or just its {Score(rule, Cut(None), rule.tracks[0]).meaning}"


def _arguments(rule: Rule) -> dict[str, str]:
    """As code that both languages read."""
    arguments = {"rule": json.dumps(rule.name, ensure_ascii=False)}
    if rule.tracks[1:]:
        arguments["track"] = json.dumps(rule.tracks[0], ensure_ascii=False)
    return arguments | ({"slice": "value"} if "by" in rule.options else {})


def _notes(rule: Rule) -> list[str]:
    notes = [f"response: {_response(rule)}"]
    notes += [f"value: the case's {json.dumps(rule.options['by'])}"] if "by" in rule.options else []
    if rule.table and rule.table.stages[1:]:
        first, second = rule.table.stages[:2]
        model = json.dumps(rule.models[second.model].name)
        notes.append(f'On "{first.hands_on}", ask the next model, and decide its reply with model {model}.')
    return notes


def _python(rule: Rule) -> str:
    arguments = ", ".join(f"{name}={value}" for name, value in _arguments(rule).items())
    return "\n".join(
        [
            "from cutline.policy import Policy\n",
            'policy = Policy.load("policy.json")',
            *(f"# {note}" for note in _notes(rule)),
            f"decision = policy.decide(response, {arguments})",
            "print(decision.action, decision.reason)\n",
            f"# {_LOG}",
            f"record = policy.record(response, {arguments}, action=what_you_did)",
        ]
    )


def _typescript(rule: Rule) -> str:
    arguments = ", ".join(f"{name}: {value}" for name, value in _arguments(rule).items())
    return "\n".join(
        [
            'import { readFileSync } from "node:fs";',
            'import { Policy } from "./cutline/index.js";\n',
            'const policy = Policy.parse(readFileSync("policy.json", "utf8"));',
            *(f"// {note}" for note in _notes(rule)),
            f"const decision = policy.decide(response, {{ {arguments} }});",
            "console.log(decision.action, decision.reason);\n",
            f"// {_LOG}",
            f"const record = policy.record(response, {{ {arguments}, action: whatYouDid }});",
        ]
    )


def _sql(policy: Policy, rule: Rule, dialect: str) -> str:
    known, columns = columns_of(rule), dict[str, str]()
    lines = st.container()
    assert rule.table is not None
    first = rule.table.stages[0]
    scores = {score_key(rule, first, cut): Score(rule, cut, rule.tracks[0]) for cut in cuts_of(first)}
    meanings = (f"{key} is {score.model.name}'s {score.meaning}" for key, score in scores.items())
    st.caption(plain(f"The column {'; '.join(meanings)}."))
    with st.expander("Your columns"):
        st.caption("The version, the track and a later model's score are read only if you name their columns.")
        for key, default in known.items():
            column = st.text_input(plain(key), default or "", key=f"column-{rule.name}-{key}").strip()
            columns |= {key: column} if column != (default or "") else {}
    expression = policy.sql(dialect, rule=rule.name, columns=columns)
    height: int | Literal["content"] = 380 if expression.count("\n") > 14 else "content"
    lines.code(f"SELECT *, {expression} AS action\nFROM your_table", language="sql", height=height, wrap_lines=True)
    return f"{expression}\n"
