import os

import pytest

from cutline.scoring.backends import http
from cutline.scoring.models import add_model
from tests.scoring.fake_host import FakeHost

# On a busy machine, torch's threads spend their time waiting for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def host(workspace, monkeypatch):
    """A fake host, set up as the model `m`, with short back-offs."""
    monkeypatch.setattr(http, "_FIRST_WAIT", 0.001)
    with FakeHost() as running:
        add_model(workspace, "m", backend="systemone", url=running.url, concurrency=4)
        yield running
