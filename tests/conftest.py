import json
import os
from dataclasses import dataclass
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from cohortveil.cli import run
from cohortveil.runtime import extras, memory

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


EXTRAS = {
    "adbc_driver_postgresql",
    "duckdb",
    "imblearn",
    "pandas",
    "playwright",
    "pyarrow",
    "pyreadstat",
    "pyspark",
    "shap",
}
lacked = []


def import_noting_lack(module):
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        lacked.append(error.name)
        raise


def skip_for_lack_of_an_extra(report, error):
    """The locked environment has every extra. Another, such as Windows' Python under Wine, may not."""
    names = {*lacked, getattr(error, "name", None)} & EXTRAS
    if report.failed and names:
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, f"{names.pop()} is not installed")


def pytest_configure():
    extras.import_module = import_noting_lack


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    failure = getattr(getattr(report, "call", None), "excinfo", None)
    skip_for_lack_of_an_extra(report, failure and failure.value.__cause__)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    skip_for_lack_of_an_extra(report, call.excinfo and call.excinfo.value)
    lacked.clear()
    return report
