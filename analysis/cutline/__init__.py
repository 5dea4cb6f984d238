"""Thresholds for decision models that hold on new data. The names of `cutline.api` are available here.

They load on first use, so that `cutline.policy` and the command line start without them.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cutline.api import *  # noqa: F403
    from cutline.notebook.estimator import CertifiedThresholdClassifier as CertifiedThresholdClassifier

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            from importlib.metadata import version

            return version("cutline")
        if name == "CertifiedThresholdClassifier":  # apart from the rest, as scikit-learn is slow to import
            from cutline.notebook.estimator import CertifiedThresholdClassifier

            return CertifiedThresholdClassifier
        # `from cutline import policy` asks here first, and must not load the rest.
        private = name.startswith("_") and name != "__all__"
        folder = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
        own = {entry.removesuffix(".py") for entry in os.listdir(folder)}  # noqa: PTH208
        if not private and name not in own:
            from cutline import api

            if name in (*api.__all__, "__all__"):
                return getattr(api, name)
        raise AttributeError(f"module 'cutline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__"), "CertifiedThresholdClassifier", "__version__"})
