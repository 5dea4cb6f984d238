"""A wheel, installed away from the checkout, is the whole product."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.browser import driver
from tests.support import ROOT


def test_the_wheel_opens_the_themed_demo_on_loopback(page, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if "secrets" in name or name.startswith("tests")]
        assert {"cutline/policy/targets/index.js", "cutline/policy/targets/index.d.ts"} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "from cutline.schema.places import APP_FOLDER; print(APP_FOLDER)"]
    assert str(tmp_path) in subprocess.check_output(where, env=os.environ | environment, cwd=tmp_path, text=True)

    def launch(port):
        return [sys.executable, "-m", "cutline", "--headless", "--port", str(port)]

    with driver.server(tmp_path / "workspace", env=environment, command=launch, cwd=tmp_path) as url:
        driver.open_page(page, f"{url}/thresholds")
        assert page.get_by_text("Demo data").first.is_visible()
        assert page.locator(".cl-chart .main-svg").count()
        primary = page.get_by_role("button", name="Save threshold").first
        assert primary.evaluate("button => getComputedStyle(button).backgroundColor") == "rgb(37, 99, 201)"
        port = f"{int(url.rpartition(':')[2]):04X}"
        sockets = [
            line.split()
            for name in ("tcp", "tcp6")
            if (table := Path(f"/proc/net/{name}")).exists()
            for line in table.read_text().splitlines()
        ]
        assert {row[1] for row in sockets if row[1].endswith(f":{port}") and row[3] == "0A"} <= {f"0100007F:{port}"}
