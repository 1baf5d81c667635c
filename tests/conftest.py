import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from cohortveil.cli import run
from cohortveil.runtime import memory

from reference import load_peers, public_data
from reference import oracle as plain_figures

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def public():
    """Finds a file of the public data, or skips the test."""

    def find(name):
        try:
            return public_data.locate(name)
        except public_data.Absent as error:
            pytest.skip(str(error))

    return find


@pytest.fixture(scope="session")
def oracle():
    return plain_figures


@pytest.fixture(scope="session")
def peers():
    return load_peers()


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
