"""The one interface that every model is scored through. A back end is imported only when it is used."""

import importlib
import importlib.util
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from cutline.schema.results import Notice
from cutline.scoring.messages import Reply, Request, ScoringError
from cutline.scoring.setups import ModelSetup

_EXTRA_MODULES = {"local": ("torch", "transformers"), "laya": ("laya",), "cluster": ("distributed",)}


class Backend(ABC):
    """Creating one loads the model or opens the connection."""

    #: Requests handed to one call of `answer`; also the most that an interruption can lose from each thread.
    batch_size: ClassVar[int] = 1
    #: Whether a cancelled job must wait for the call under way, which a process cannot safely end beside.
    finishes_its_pass: ClassVar[bool] = False

    def __init__(self, setup: ModelSetup) -> None:
        self.setup = setup
        #: Set when the job is ending: stop waiting and retrying.
        self.stopping = threading.Event()
        #: Calls to a host so far, and why the last one failed if it is being tried again.
        self.calls = 0
        self.trouble: str | None = None
        #: The settings that had to change for the host to answer.
        self.adapted: dict[str, Any] = {}

    @abstractmethod
    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply per request, failures included. Raises `ScoringError` only when no request could succeed."""

    def lanes(self) -> int:
        """How many calls of `answer` may run at once."""
        return 1

    @classmethod
    def foresee(cls, setup: ModelSetup, requests: Iterable[Request]) -> list[Notice]:
        """What can be seen to go wrong before anything is sent, without loading the weights."""
        return []

    @classmethod
    def spot_checks(cls, setup: ModelSetup) -> int:
        """How many cached requests to ask again before a job, where the model can change without its identity."""
        return 0

    @classmethod
    def reuse_notices(cls, setup: ModelSetup) -> list[Notice]:
        """What to know before cached replies are used."""
        return []

    def close(self) -> None:  # noqa: B027 - most back ends hold nothing that needs closing
        """Release connections."""


def require_extra(extra: str, *, purpose: str) -> None:
    missing = [module for module in _EXTRA_MODULES.get(extra, ()) if importlib.util.find_spec(module) is None]
    if missing:
        raise ScoringError(
            f"{purpose} needs {' and '.join(missing)}, which Cutline does not install by default.",
            remedy=f'In your copy of Cutline, run: pip install ".[{extra}]"',
        )


def backend_class(setup: ModelSetup) -> type[Backend]:
    """Cheap: the modules here import torch only once a model is loaded."""
    module, name = setup.kind.implementation.split(":")
    found: type[Backend] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return found


def open_backend(setup: ModelSetup) -> Backend:
    require_extra(setup.kind.extra, purpose=f"The {setup.backend} back end")
    return backend_class(setup)(setup)
