import ast
import re
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest

from cutline.rules.saved.kinds import KINDS
from tests.support import ROOT

PACKAGE = ROOT / "analysis" / "cutline"
LAYERS = [
    "cli",
    "ui",
    "notebook",
    "figures",
    "studies",
    "labelling",
    "rules",
    "scoring",
    "importers",
    "store",
    "stats",
    "schema",
    "policy",
]


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


def imports(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in nodes(path):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_below_it(layer):
    below = LAYERS[LAYERS.index(layer) :]
    assert [
        (file, name) for file, name in imports(layer) if name.startswith("cutline.") and name.split(".")[1] not in below
    ] == []


@pytest.mark.parametrize("layer", sorted(set(LAYERS) - {"ui"}))
def test_only_the_ui_imports_streamlit(layer):
    assert [(file, name) for file, name in imports(layer) if name.startswith(("streamlit", "cutline.ui"))] == []


def test_the_policy_folder_stands_alone():
    assert {name.partition(".")[0] for _, name in imports("policy")} <= sys.stdlib_module_names


def test_only_presets_and_the_policy_name_a_kind():
    def names_a_kind(node):
        about_kind = isinstance(node, ast.Compare) and ast.unparse(node.left).endswith(("rule.kind", "kind.name"))
        return about_kind and any(isinstance(part, ast.Constant) and part.value in KINDS for part in ast.walk(node))

    files = [*PACKAGE.rglob("*.py"), *(ROOT / "pages").glob("*.py")]
    assert [path.name for path in files if path.parent.name != "policy" and any(map(names_a_kind, nodes(path)))] == []


def test_only_the_measure_counts_cases_into_a_rate():
    above = LAYERS[: LAYERS.index("stats")]
    counting = {file for layer in above for file, name in imports(layer) if name.startswith("cutline.stats.rates.")}
    assert counting == {"measure.py"}


@pytest.mark.parametrize("layer", sorted(set(LAYERS) - {"cli"}))
def test_only_commands_quote_flags(layer):
    def messages(path):
        docstrings = {node.value for node in nodes(path) if isinstance(node, ast.Expr)}
        return [str(node.value) for node in nodes(path) if isinstance(node, ast.Constant) and node not in docstrings]

    texts = [text for path in (PACKAGE / layer).rglob("*.py") for text in messages(path)]
    assert [text for text in texts if re.search(r"\w --[a-z]{3}", text)] == []


def test_no_modules_import_one_another_in_a_circle():
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    needs = {
        module: {node.module for node in nodes(path) if isinstance(node, ast.ImportFrom) and node.module in paths}
        for module, path in paths.items()
    }
    assert set(TopologicalSorter(needs).static_order()) == set(paths)
