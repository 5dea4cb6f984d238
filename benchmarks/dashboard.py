"""The dashboard in Chromium: dragging, releasing, every page on a large track, and ten browsers at once.

Run it from the checkout as `python -m benchmarks.dashboard [PART...]`; `--help` lists the parts.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from playwright.sync_api import Browser, Page

from benchmarks.labelling import large_workspace
from benchmarks.synthetic import MODELS, synthetic_steps, synthetic_workspace
from cutline.importers.importing import import_files
from cutline.labelling.starting import start_queue
from cutline.rules.goals import Goal
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from tests.browser import driver
from tests.support import REFERENCE, add_scores

FOUR = "&".join(f"model={model}" for model in MODELS)
_ONE_RAIL = {
    "one model": f"thresholds?model={MODELS[0]}",
    "a guard of four": f"combined?{FOUR.replace('model', 'any_models')}&by=channel&band_goal=costs&banded=1",
}
PAGES = (
    "overview",
    "thresholds",
    "calibration",
    "compare",
    "audit",
    "review-cost",
    "cascade",
    "export",
    "data",
    "score",
)

# From a pointer event's own time stamp to just after the frame that follows it, if the text changed. The browser
# holds an event back until that frame begins, so `work` is the part from its delivery on.
_TIME_MOVES = """(selector) => {
  window.moves = [];
  window.work = [];
  const read = () => document.querySelector(selector).textContent;
  window.addEventListener("pointermove", (event) => {
    const [before, delivered] = [read(), performance.now()];
    requestAnimationFrame(() => {
      const painted = new MessageChannel();
      painted.port1.onmessage = () => {
        if (read() === before) return;
        window.moves.push(performance.now() - event.timeStamp);
        window.work.push(performance.now() - delivered);
      };
      painted.port2.postMessage(0);
    });
  }, true);
}"""

# From the last release or key to the end of the script run that it started.
_TIME_RUNS = """() => {
  window.runs = [];
  const app = document.querySelector('[data-testid="stApp"]');
  let start = null, ran = false;
  for (const type of ["pointerup", "keyup"])
    window.addEventListener(type, (event) => { start = event.timeStamp; ran = false; }, true);
  new MutationObserver(() => {
    if (app.dataset.testScriptState !== "notRunning") ran = true;
    else if (start && ran) {
      const from = start;
      start = null;
      requestAnimationFrame(() => window.runs.push(performance.now() - from));
    }
  }).observe(app, {attributes: true});
}"""

# From a key to the frame that shows another case.
_TIME_CASES = """() => {
  window.cases = [];
  const read = () => document.querySelector(".st-key-case")?.textContent;
  let start = null, before = null;
  window.addEventListener("keydown", (event) => { start = event.timeStamp; before = read(); }, true);
  new MutationObserver(() => {
    if (start === null || !read() || read() === before) return;
    const from = start;
    start = null;
    requestAnimationFrame(() => window.cases.push(performance.now() - from));
  }).observe(document.body, {subtree: true, childList: true, characterData: true});
}"""

_ONE_NUMBER = "<p id=number>0</p><script>onpointermove = (event) => (number.textContent = event.clientX)</script>"

_PLAIN_SLIDER = """
import numpy as np, plotly.express as px, streamlit as st
scores = np.random.default_rng(0).random((4, 2000))
threshold = st.slider("Threshold", 0.0, 1.0, 0.5)
st.html(f"<p id=figures>{(scores >= threshold).mean(axis=1)}</p>")
for row in scores[:3]:
    st.plotly_chart(px.histogram(row).add_vline(threshold))
"""


def spread(values: list[float]) -> str:
    return f"p50 {np.percentile(values, 50):.0f} ms, p95 {np.percentile(values, 95):.0f} ms" if values else "never"


def quiet(page: Page) -> None:
    """Wait for the figures that fill in afterwards too."""
    driver.settle(page)
    page.get_by_test_id("stProgress").first.wait_for(state="detached", timeout=900_000)
    driver.settle(page)


def drag(browser: Browser, folder: Path, cases: int) -> None:
    for size in (2000, cases):
        with driver.server(_big(folder, size).root) as url, driver.watched_page(browser) as page:
            driver.open_page(page, f"{url}/thresholds?{FOUR}")
            quiet(page)
            page.evaluate(_TIME_MOVES, ".cl-slider .cl-panel")
            with driver.drag(page, 0.1):
                _sweep(page, driver.card(page).locator(".cl-rail").bounding_box())
            print(f"move to painted number, {size:,} rows, four models: {_moves(page)}")
            for name, address in _ONE_RAIL.items():
                driver.open_page(page, f"{url}/{address}")
                quiet(page)
                page.evaluate(_TIME_MOVES, ".cl-panel")
                with driver.drag(page, 0.1):
                    _sweep(page, driver.card(page).locator(".cl-rail").bounding_box())
                print(f"the same, {name}: {_moves(page)}")
    with driver.watched_page(browser) as page:
        page.set_content(_ONE_NUMBER)
        page.evaluate(_TIME_MOVES, "#number")
        _sweep(page, {"x": 100, "y": 100, "width": 300, "height": 20})
        print(f"baseline, a page with only one number: {_moves(page)}")
    (folder / "plain.py").write_text(_PLAIN_SLIDER)
    with driver.server(folder / "none", folder / "plain.py") as url, driver.watched_page(browser) as page:
        driver.open_page(page, url)
        page.evaluate(_TIME_MOVES, "#figures")
        page.evaluate(_TIME_RUNS)
        box = page.get_by_test_id("stSlider").bounding_box()
        for _ in range(3):
            page.get_by_role("slider").hover(force=True)
            page.mouse.down()
            _sweep(page, box, moves=40 + 7 * _)
            page.mouse.up()
            driver.settle(page)
        print(
            f"baseline, st.slider: move {spread(page.evaluate('window.moves'))}; "
            f"release {spread(page.evaluate('window.runs'))}"
        )


def _moves(page: Page) -> str:
    return f"{spread(page.evaluate('window.moves'))}; from its delivery, {spread(page.evaluate('window.work'))}"


def _sweep(page: Page, box: dict[str, float], moves: int = 300) -> None:
    for place in 0.5 + 0.4 * np.sin(np.arange(moves) / 20):
        page.mouse.move(box["x"] + place * box["width"], box["y"] + box["height"] / 2)
        page.wait_for_timeout(20)


def release(browser: Browser, folder: Path, cases: int) -> None:
    workspace, source = Workspace(folder / "reference"), REFERENCE / "sys1-eval"
    import_files(workspace, [source / "bench" / "cases-large.jsonl"])
    for model in ("jev", "laya"):
        import_files(workspace, [source / "results" / f"{model}-all.jsonl"], model=model)
    with driver.server(workspace.root) as url, driver.watched_page(browser) as page:
        driver.open_page(page, f"{url}/thresholds?track=E_injection_guard")
        print(f"release to a settled page, reference data: {spread(_releases(page, 20))}")


def _releases(page: Page, count: int) -> list[float]:
    page.evaluate(_TIME_RUNS)
    for place in np.random.default_rng(0).uniform(0.1, 0.9, count):
        with driver.drag(page, place):
            pass
    return page.evaluate("window.runs")


def pages(browser: Browser, folder: Path, cases: int, only: tuple[str, ...] = PAGES) -> None:
    """Each page gets a new server, which has drawn one empty page and read none of the data."""
    print("| Page | First view, 2,000 cases | First view | After a change | All figures | Server's peak memory |")
    workspace = _big(folder, cases)
    for name in only:
        small = _big(folder, 2000)
        with driver.server(small.root) as url, driver.watched_page(browser) as page:
            baseline = _first_view(page, url, name)
        with driver.server(workspace.root) as url, driver.watched_page(browser) as page:
            first, start = _first_view(page, url, name), time.perf_counter()
            quiet(page)
            rest = first + time.perf_counter() - start - 1.2
            change = f"{np.median(_releases(page, 3)) / 1000:.2f} s" if page.locator(".cl-slider").count() else ""
            print(f"| {name} | {baseline:.1f} s | {first:.1f} s | {change} | {max(rest, first):.0f} s | {_peak(url)} |")


def _first_view(page: Page, url: str, name: str, start: str = "agent-steps") -> float:
    """From a click in the navigation to the end of the page's first run."""
    driver.open_page(page, f"{url}/{start}?{FOUR}")
    page.evaluate(_TIME_RUNS)
    page.get_by_test_id("stSidebarNav").locator(f'a[href$="/{name}"]').click()
    page.wait_for_function("window.runs.length", timeout=600_000)
    return page.evaluate("window.runs[0]") / 1000


def _server(url: str) -> psutil.Process:
    port = f"--server.port={url.rpartition(':')[2]}"
    return next(child for child in psutil.Process().children() if port in child.cmdline())


def _peak(url: str) -> str:
    status = Path(f"/proc/{_server(url).pid}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 2**20:.1f} GB"


def steps(browser: Browser, folder: Path, cases: int) -> None:
    for size in (2000, cases):
        with (
            driver.server(synthetic_steps(folder / f"steps-{size}", size).root) as url,
            driver.watched_page(browser) as page,
        ):
            first = _first_view(page, url, "agent-steps", start="export")
            quiet(page)
            print(f"Agent steps, {size:,} steps: first view {first:.1f} s; release {spread(_releases(page, 8))}")


def memory(browser: Browser, folder: Path, cases: int, changes: int = 2000) -> None:
    """Each change types a threshold that no earlier one had, so none finds its tables in the cache."""
    with driver.server(_big(folder, 20_000).root) as url, driver.watched_page(browser) as page:
        driver.open_page(page, f"{url}/thresholds?model=a&model=b")
        page.evaluate(_TIME_RUNS)
        field, server = driver.card(page).locator(".cl-field"), _server(url)
        for change, value in enumerate(np.random.default_rng(0).uniform(0.05, 0.95, changes)):
            if change % 250 == 0:
                print(f"after {change:,} changes: {server.memory_info().rss / 2**20:.0f} MB", flush=True)
            field.fill(f"{value:.9f}")
            field.press("Enter")
            page.wait_for_function(f"window.runs.length > {change}")
        print(f"after {changes:,} changes: {server.memory_info().rss / 2**20:.0f} MB")


def crowd(browser: Browser, folder: Path, cases: int) -> None:
    """Each browser drags and saves on its own track, while batches of answers are committed as a job commits them."""
    for browsers in (1, 10):
        workspace, rng = Workspace(folder / f"crowd-{browsers}"), np.random.default_rng(0)
        for track in range(browsers):
            add_scores(workspace, rng.random(500) < 0.5, track=f"t{track}", m=rng.random(500))
        stop = multiprocessing.get_context("spawn").Event()
        writer = multiprocessing.get_context("spawn").Process(target=_write, args=(workspace.root, stop))
        with driver.server(workspace.root) as url, ExitStack() as stack:
            tabs = [stack.enter_context(driver.watched_page(browser)) for _ in range(browsers)]
            for track, tab in enumerate(tabs):
                driver.open_page(tab, f"{url}/thresholds?track=t{track}&model=m")
            writer.start()
            try:
                start = time.perf_counter()
                wanted = _drag_and_save(tabs, workspace)
                seconds = time.perf_counter() - start
            finally:
                stop.set()
                writer.join()
            saved = {rule.tracks[0]: rule.thresholds["flag"] for rule in workspace.settings.rules()}
            errors = sum(len(driver.exceptions(tab)) for tab in tabs) + abs(writer.exitcode or 0)
        lost, batches = (
            sum(saved.get(track) != value for track, value in wanted.items()),
            len(workspace.imports()[-1].parts),
        )
        print(f"{browsers} browsers, {batches} batches written in {seconds:.0f} s: {errors} errors, {lost} lost saves")


def _drag_and_save(tabs: list[Page], workspace: Workspace) -> dict[str, float | None]:
    rails = [driver.card(tab).locator(".cl-rail").bounding_box() for tab in tabs]
    for tab in tabs:
        driver.card(tab).get_by_role("slider").hover()
        tab.mouse.down()
    for place in np.linspace(0.2, 0.7, 5):
        for index, (tab, rail) in enumerate(zip(tabs, rails, strict=True)):
            tab.mouse.move(rail["x"] + (place + index / 100) * rail["width"], rail["y"] + rail["height"] / 2)
    for tab in tabs:
        tab.mouse.up()
        tab.get_by_role("button", name="Save threshold").first.click()
    deadline = time.monotonic() + 120
    while len(workspace.settings.rules()) < len(tabs) and time.monotonic() < deadline:
        tabs[0].wait_for_timeout(200)
    return {f"t{index}": driver.threshold(tab) for index, tab in enumerate(tabs)}


def _write(root: Path, stop: threading.Event) -> None:
    workspace, number = Workspace(root), None
    for batch_number in range(600):
        rows = [
            {"track": "t0", "id": f"{batch_number}-{i}", "question": "q", "model": "job", "variant": "base", "p": 0.5}
            for i in range(20)
        ]
        with workspace.importing(name="job", extend=number) as batch:
            batch.add("answers", pa.Table.from_pylist(rows))
        number = batch.record.number
        if stop.wait(1):
            return


def traffic(browser: Browser, folder: Path, cases: int) -> None:
    """Ten times `cases` of unlabelled scores: a drag, and from a key to the next case."""
    workspace = large_workspace(folder / "traffic", 10 * cases)
    start_queue(workspace, Selection(), Goal(min_precision=0.8, certify=False))
    with driver.server(workspace.root) as url, driver.watched_page(browser) as page:
        page.set_default_timeout(300_000)
        driver.open_page(page, f"{url}/label")
        page.evaluate(_TIME_CASES)
        for turn in range(40):
            page.keyboard.press("y")
            page.wait_for_function(f"window.cases.length > {turn}")
            page.wait_for_timeout(700)
        print(f"key to the next case: {spread(page.evaluate('window.cases'))}")
        driver.open_page(page, f"{url}/thresholds")
        quiet(page)
        page.evaluate(_TIME_MOVES, ".cl-slider .cl-panel")
        with driver.drag(page, 0.1):
            _sweep(page, driver.card(page).locator(".cl-rail").bounding_box())
        print(f"move to painted number, {10 * cases:,} scores: {_moves(page)}")


def _big(folder: Path, cases: int) -> Workspace:
    root = folder / str(cases)
    return Workspace(root) if root.exists() else synthetic_workspace(root, cases)


def main() -> None:
    parts = {part.__name__: part for part in (drag, release, pages, steps, memory, crowd, traffic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}, or a page's address")
    parser.add_argument("--cases", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, driver.chromium() as browser:
        for name in arguments.parts or parts:
            if name in parts:
                parts[name](browser, Path(folder), arguments.cases)
            else:
                pages(browser, Path(folder), arguments.cases, (name,))


if __name__ == "__main__":
    main()
