import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from cohortveil.cli import run
from cohortveil.runtime import memory

from helpers.support import SHARED, load_tool

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data and tools in ../shared are absent")
    return SHARED


@pytest.fixture(scope="session")
def oracle(shared):
    return load_tool("oracle")


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "reference_values.json").read_text())


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes a table of a few hundred rows take every path that one of millions does."""

    def shrink(block=1500):
        for name, size in {"BLOCK": block, "SLOW_BLOCK": block // 2, "HELD": 4000, "PIECE": 700, "LARGE": 64}.items():
            monkeypatch.setattr(memory, name, size)

    return shrink


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def release(cli, tmp_path):
    """Writes data.csv and spec.toml, and releases them to out."""

    def call(data, spec, *flags):
        (tmp_path / "data.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        (tmp_path / "spec.toml").write_text(spec)
        return cli("release", "data.csv", "--spec", "spec.toml", "--out", "out", *flags)

    return call
