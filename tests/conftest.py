import gc
import shutil
import sys
from functools import cache

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from cutline.schema.places import DEMO_FOLDER
from cutline.store.workspace import Workspace
from tests.peers import FIXTURES, _s3_server, node, postgres, s3, spark  # noqa: F401
from tests.support import REFERENCE, cutline, require

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "reference" in item.fixturenames:
            item.add_marker(pytest.mark.reference)
        if FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.peer)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that the tests import
    gc.set_threshold(50_000)
    threadpool_limits(1)  # on arrays this small, further BLAS threads only spin


@pytest.fixture(autouse=True)
def _no_search_for_components(monkeypatch):
    """Each AppTest would read the metadata of every installed package. Cutline registers its component itself."""
    if manager := sys.modules.get("streamlit.components.v2.component_manager"):
        monkeypatch.setattr(manager.BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def _keep_main(monkeypatch):
    """AppTest leaves its script as `__main__`, and any process started later would run it."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture(scope="session")
def fill(tmp_path_factory):
    """`fill(workspace, build, *arguments)` stands for `build(workspace, *arguments)` on an empty workspace.

    It runs that once, and from then on copies what it wrote. Tests share what it returned, and must not change that.
    """

    @cache
    def built(build, *arguments):
        template = Workspace(tmp_path_factory.mktemp("template"))
        return template.root, build(template, *arguments)

    def fill(workspace, build, *arguments):
        root, result = built(build, *arguments)
        shutil.copytree(root, workspace.root)
        return result

    return fill


@pytest.fixture
def demo(tmp_path):
    """A copy of the demo workspace."""
    return Workspace(shutil.copytree(DEMO_FOLDER, tmp_path / "demo"))


@pytest.fixture(scope="session")
def reference():
    require(REFERENCE.is_dir(), "the reference data is absent; CUTLINE_REFERENCE names its folder")
    return REFERENCE


@pytest.fixture(scope="session")
def _published(reference, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("published"))
    bench, results = reference / "sys1-eval" / "bench", reference / "sys1-eval" / "results"
    cutline(workspace, "import", bench / "cases-large.jsonl", bench / "agentinfra-cases.jsonl")
    cutline(workspace, "import", bench / "safety-cases.jsonl", "--labels", "dataset")
    for model in ("jev", "laya"):
        files = (results / f"{model}-{part}.jsonl" for part in ("all", "agentinfra", "safety"))
        cutline(workspace, "import", *files, "--model", model)
        cutline(workspace, "import", results / f"{model}-large-flip.jsonl", "--model", model, "--variant", "reversed")
    safety = ("--track", "K_execution_safety", "--question", "unsafe")
    cutline(workspace, "import", results / "safety-gold.jsonl", *safety, "--labels", "policy", "--map", "gold=label")
    roles = ("--map", "prediction=label", "--map", "input_tokens=in_share", "--map", "output_tokens=out_share")
    cutline(workspace, "import", results / "safety-tier2.jsonl", *safety, "--model", "reviewer", *roles)
    cutline(workspace, "import", reference / "laya-agent" / "steps.jsonl", "--track", "agent", "--model", "laya")
    cutline(workspace, "price", "jev", "--input", 0.042, "--output", 0.042)
    cutline(workspace, "price", "reviewer", "--input", 0.112, "--output", 0.336)
    cutline(workspace, "price", "laya", "--per-call", 0)
    return workspace.root


@pytest.fixture
def published(_published, tmp_path):
    """A workspace with all of sys1-eval and the agent steps, priced as in the paper."""
    return Workspace(shutil.copytree(_published, tmp_path / "published"))
