"""Drives the dashboard in Chromium. As a command, it takes screenshots of pages:

    python -m tests.browser.driver WORKSPACE PATH... --out DIR [--dark] [--tall]

`slider` arguments take a slider's id; by default the first slider on the page is meant.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE_S = 120
VIEWPORT = {"width": 1366, "height": 768}

# The app reports a rerun only when the server does, which a loaded machine delays; so note each unanswered message.
_WATCH_SOCKET = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  window.askedAt = performance.now();
  this.addEventListener("message", () => (window.askedAt = null), {once: true});
  return send.call(this, message);
};"""

# True once nothing has been running, loading or drawing for 600 ms on end.
_SETTLED = """() => {
  const app = document.querySelector('[data-testid="stApp"]');
  const busy = app?.dataset.testScriptState !== "notRunning"
    || (window.askedAt && performance.now() - window.askedAt < 10000)
    || app.dataset.testConnectionState !== "CONNECTED"
    || document.querySelector('[data-testid="stSkeleton"], [data-testid="stAppSkeleton"], .cl-board[data-waiting]')
    || document.querySelector('.cl-chart[data-drawn="false"]')
    || [...document.querySelectorAll('[class*="st-key-board-"]')].some((slot) => !slot.querySelector(".cl-board"));
  if (busy || !window.quietSince) window.quietSince = performance.now();
  return performance.now() - window.quietSince > 600;
}"""


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
    quiet += ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=quiet)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def server(workspace, script="app.py", *, env=None, command=None, cwd=ROOT):
    """Run the app on a free loopback port, and give its base URL (no trailing slash). `command(port)` replaces ours."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = ["--server.address=127.0.0.1", f"--server.port={port}", "--server.headless=true"]
    usual = [sys.executable, "-m", "streamlit", "run", str(script), *options, "--client.showErrorDetails=full"]
    environment = {**os.environ, "CUTLINE_WORKSPACE": str(Path(workspace).resolve()), **(env or {})}
    with tempfile.NamedTemporaryFile(prefix="cutline-server-", suffix=".log") as log:
        process = subprocess.Popen(
            command(port) if command else usual, cwd=cwd, env=environment, stdout=log, stderr=subprocess.STDOUT
        )
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not _healthy(url):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The app did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _healthy(url):
    try:
        return httpx.get(f"{url}/_stcore/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def watched_page(browser, *, dark=False):
    """A page in a fresh session. Leaving it fails on a script error, a shown exception or a request off loopback."""
    context = browser.new_context(viewport=VIEWPORT, color_scheme="dark" if dark else "light")
    context.set_default_timeout(PATIENCE_S * 1000)
    context.add_init_script(f"{{{_WATCH_SOCKET}}}")
    problems = []

    def note(request):
        if re.match(r"https?://(?!(127\.0\.0\.1|localhost)[:/])", request.url):
            problems.append(f"outside request: {request.url}")

    # The browser resolves no other host. A route would refuse them too, but it turns the browser's cache off.
    context.on("request", note)
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(f"script error: {error.stack or error}"))
    try:
        yield page
        problems += [] if page.is_closed() else exceptions(page)
    finally:
        context.close()
    assert not problems, "\n".join(problems)


def exceptions(page):
    return page.get_by_test_id("stException").all_inner_texts()


def settle(page):
    """Wait until the script has run and every board is drawn; fail if the page shows an exception."""
    page.evaluate("window.quietSince = 0")
    page.wait_for_function(_SETTLED, polling=50)
    shown = exceptions(page)
    assert not shown, "\n".join(shown)


def open_page(page, url):
    page.goto(url)
    page.locator('[data-testid="stMain"] [data-testid="stElementContainer"]').first.wait_for(state="attached")
    settle(page)


def card(page, slider=None):
    """A slider's element. Its `data-value` is the threshold shown, or "none"."""
    return page.locator(".cl-slider" if slider is None else f".cl-slider[data-slider={_quoted(slider)}]").first


def _quoted(text):
    return json.dumps(text, ensure_ascii=False)


def _panel(page, slider):
    own = card(page, slider).locator(".cl-panel")
    return own if own.count() else page.locator(".cl-top > .cl-panel").first


@contextmanager
def drag(page, to, slider=None):
    """Drag to a place on the rail (0 to 1) and hold the mouse down for the block; then release and settle.

    The block is given a function that moves on to another place.
    """
    thumb = card(page, slider).get_by_role("slider")
    thumb.evaluate("thumb => thumb.scrollIntoView({block: 'center'})")
    thumb.hover()
    rail = card(page, slider).locator(".cl-rail").bounding_box()

    def move(place):
        page.mouse.move(rail["x"] + place * rail["width"], rail["y"] + rail["height"] / 2, steps=3)

    page.mouse.down()
    try:
        move(to)
        yield move
    finally:
        page.mouse.up()
    settle(page)


def threshold(page, slider=None):
    """The threshold shown; None at the "flag nothing" stop."""
    value = card(page, slider).get_attribute("data-value")
    return None if value == "none" else float(value)


def type_threshold(page, value, slider=None):
    field = card(page, slider).locator(".cl-field")
    field.fill("none" if value is None else str(value))
    field.press("Enter")
    settle(page)


def headline(page, slider=None):
    return _panel(page, slider).locator(".cl-headline").text_content()


def readout(page, label, slider=None, *, part="value"):
    """A readout's `value` ("12.3%"), `interval` ("10.1 to 14.9") or `detail` ("12 of 98")."""
    return _panel(page, slider).locator(f"[data-readout={_quoted(label)}] .cl-{part}").text_content()


def caption(page, chart):
    return page.locator(f".cl-chart[data-chart={_quoted(chart)}] .cl-caption").text_content()


def confusion(page, slider=None):
    cells = _panel(page, slider).locator(".cl-cell").all()
    return {c.get_attribute("data-cell"): int(c.locator(".cl-count").text_content().replace(",", "")) for c in cells}


def choose(page, label, option):
    """Pick an option of the selectbox, multiselect, radio, pills or segmented control with this label."""
    kinds = ", ".join(f'[data-testid="st{kind}"]' for kind in ("Selectbox", "MultiSelect", "Radio", "ButtonGroup"))
    named = page.get_by_test_id("stWidgetLabel").get_by_text(label, exact=True)
    widget = page.locator(kinds).filter(has=named.or_(page.get_by_label(label, exact=True))).first
    if widget.get_attribute("data-testid") in ("stRadio", "stButtonGroup"):
        widget.get_by_text(option, exact=True).last.click()
    else:
        widget.locator("input").click()
        widget.locator("input").fill(option)
        page.get_by_role("option", name=option, exact=True).click()
        page.evaluate("document.activeElement.blur()")
    settle(page)


def save(page, label="Save rule"):
    """Press the save button, and confirm if it asks. Give what it warned of."""
    page.get_by_role("button", name=label).first.click()
    settle(page)
    asking = page.get_by_role("dialog", name=label)
    warning = asking.inner_text() if asking.count() else ""
    if warning:
        asking.get_by_role("button").first.click()
        settle(page)
        page.keyboard.press("Escape")
    return warning


def screenshot(page, path, *, tall=False):
    """The first screen, or with `tall` the whole page (Streamlit scrolls inside the window, so the window grows)."""
    if tall:
        height = page.get_by_test_id("stMain").evaluate("main => main.scrollHeight")
        page.set_viewport_size({**VIEWPORT, "height": min(max(height, VIEWPORT["height"]), 6000)})
        page.wait_for_timeout(800)
    page.screenshot(path=path)
    page.set_viewport_size(VIEWPORT)


def main():
    parser = argparse.ArgumentParser(description="Start the app, take a screenshot of each page and stop it.")
    parser.add_argument("workspace")
    parser.add_argument("paths", nargs="+", help="such as / or 'thresholds?track=guard'")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--script", default="app.py")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--tall", action="store_true", help="the whole page, not only the first screen")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    failed = False
    with server(args.workspace, args.script) as url, chromium() as browser:
        for path in args.paths:
            parts = urlsplit(path)
            name = re.sub(r"\W+", "-", f"{parts.path.strip('/') or 'home'} {parts.query}").strip("-")[:100]
            file = args.out / f"{name}{'-dark' * args.dark}.png"
            try:
                with watched_page(browser, dark=args.dark) as page:
                    try:
                        open_page(page, f"{url}/{path.lstrip('/')}")
                    finally:
                        screenshot(page, file, tall=args.tall)
                        print(file)
            except AssertionError as problem:
                failed = True
                print(problem, file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
