"""The manual's commands and examples run, in order, in an empty folder whose workspace holds the demo."""

import re
import shlex
import subprocess

import pytest
from typer.testing import CliRunner

import cutline
from cutline.cli import COMMANDS, app
from tests.support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CONTRIBUTING.md"]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
HERE_DOCUMENT = re.compile(r"^cat > \S+ <<'(\w+)'\n.*?^\1\n", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUTLINE_WORKSPACE", str(demo.root))
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for document in HERE_DOCUMENT.finditer(code):
            subprocess.run(["sh", "-c", document[0]], check=True)
        for line in HERE_DOCUMENT.sub("", code).replace("\\\n", " ").splitlines():
            if line.startswith("cutline "):
                done = run(demo, *shlex.split(line, comments=True)[1:])
                assert done.exit_code == 0, f"{line}\n{done.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in PAGES[0].read_text()
    ] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_documented_and_has_help(command):
    assert f"| `{command}" in (ROOT / "docs" / "cli.md").read_text()
    assert "Usage: cutline" in CliRunner().invoke(app, [command, "--help"]).stdout


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in cutline.__all__ if not callable(getattr(cutline, name)) or f"`{name}" not in manual] == []
