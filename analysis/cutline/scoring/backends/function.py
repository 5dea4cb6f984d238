"""A Python function of the user's own, called once for each question of a case."""

import copy
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from cutline.policy.signals import yes_or_no
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import YES
from cutline.scoring.backends import Backend
from cutline.scoring.functions import find_function, is_in_memory, note_scored
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request
from cutline.scoring.setups import ModelSetup

_SPOT_CHECKS = 5


class Function(Backend):
    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._function = find_function(setup.source)
        self._takes_question = _required_arguments(self._function) > 1
        self._version = setup.setting("version") or f"{setup.source.rpartition(':')[2]}@{setup.stamp()}"

    def lanes(self) -> int:
        return int(self.setup.setting("threads"))

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._reply(request) for request in requests]

    @classmethod
    def spot_checks(cls, setup: ModelSetup) -> int:
        """Its identity covers its own code, but not the classes, modules, weights or data that it loads."""
        return 0 if setup.setting("version") else _SPOT_CHECKS

    @classmethod
    def reuse_notices(cls, setup: ModelSetup) -> list[Notice]:
        if not cls.spot_checks(setup) or is_in_memory(setup.source):
            return []
        message = (
            "The function's file is unchanged, so its cached replies are used if it gives a few of them again. If "
            f"weights, data or code that it loads have changed, give it a new {Option('settings', 'version=TEXT')}."
        )
        return [Notice("function_unchanged", message)]

    def close(self) -> None:
        with suppress(Exception):  # it may now hold an object that cannot be read, which its next use will report
            if not self.setup.setting("version"):
                note_scored(self.setup.source)

    def _reply(self, request: Request) -> Reply:
        started, answers = time.perf_counter(), {}
        for name, question in request.typed().items():
            arguments = copy.deepcopy([request.state, request.questions[name]][: 1 + self._takes_question])
            try:
                returned = self._function(*arguments)
            except (Exception, SystemExit) as error:
                return Reply(error=f"the function raised {type(error).__name__}: {error}"[:300])
            try:
                answers[name] = _answer(question, returned)
            except BadReplyError as error:
                return Reply(error=f"the function's result cannot be used: {error}")
        return Reply(answers, self._version, latency_ms=round(1000 * (time.perf_counter() - started), 3))


def _required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)


def _answer(question: Question, returned: Any) -> Answer:
    if returned is None:
        return Answer(question.type, error="the function gave no answer")
    if question.type == "noul" and isinstance(returned, Mapping):
        returned = next((p for side, p in returned.items() if yes_or_no(str(side)) == YES), returned)
    if question.type == "noul" and isinstance(returned, Real | np.bool_):
        return Answer.checked(question, {YES: float(returned)})
    if question.type != "noul" and isinstance(returned, Mapping):
        return Answer.checked(question, {str(k): float(p) if isinstance(p, Real) else p for k, p in returned.items()})
    wanted = "the probability of yes" if question.type == "noul" else "a dict with each option's probability"
    raise BadReplyError(f"it is a {type(returned).__name__}, not {wanted}")
