import os
import shutil

import pytest

from cohortveil.runtime import memory


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Java is absent")
    from cohortveil.spark.session import job

    with job(None, "local[2,3]") as running:
        yield running.spark


@pytest.fixture
def in_parts(monkeypatch):
    """Cuts a few thousand rows into several parts, and their file into several spans."""
    from cohortveil.spark import cuts

    monkeypatch.setattr(cuts, "SMALLEST", 1000)
    monkeypatch.setattr(memory, "LARGE", 2000)
    monkeypatch.setattr(memory, "BLOCK", 50_000)
