"""A method and a guarantee from outside the package, a file each, work everywhere with no other edit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.support import cohort, read_rows
from helpers.workbench import serving

SPEC = """
roles = {person = "who", quasi = ["age", "sex"], sensitive = ["dx"], keep = ["flag"], identifier = ["*"]}
task.target = "flag"
compare = {splits = 2, models = ["lr"], without_vulnerable = "none"}
method.name = "stars"
"""
PROMISE = "The quasi-identifiers tell nothing."


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """As a package that names the method would be, for the processes that the test starts."""
    (package := tmp_path / "site/toy-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[cohortveil.methods]\nstars = toy_method:STARS\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [package.parent, Path(__file__).with_name("toy")])))
    monkeypatch.chdir(tmp_path)
    cohort(0, rows=300).write_csv("data.csv")
    Path("spec.toml").write_text(SPEC)


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "cohortveil", *arguments, "--json"], capture_output=True, text=True)
    return json.loads(done.stdout)


def test_it_is_released_reported_and_verified():
    verdict = command("release", "data.csv", "--spec", "spec.toml", "--out", "out")["guarantee"]
    assert (verdict["kind"], verdict["statement"], verdict["checks"][0]["rule"]) == ("blanked", PROMISE, "stars")
    assert {(row["age"], row["sex"]) for row in read_rows("out/share/data.csv")} == {("*", "*")}
    report = Path("out/evidence/report.html").read_text("utf-8")
    assert PROMISE in report and "Stars were written over them." in report and "A toy protects no" in report
    assert command("verify", "out")["holds"]

    (data := Path("out/share/data.csv")).write_text(data.read_text("utf-8").replace("*", "40", 1))
    assert "Not true of the file: Every quasi-identifier is a star." in command("verify", "out")["problems"]


def test_its_own_check_can_refuse_a_release():
    cohort(0, "constant").write_csv("data.csv")
    refused = command("release", "data.csv", "--spec", "spec.toml", "--out", "out")
    assert refused["exit_status"] == 1 and "is a star" in refused["error"] and not Path("out").exists()


@pytest.mark.slow
def test_it_is_compared_and_recommended():
    assert command("compare", "data.csv", "--spec", "spec.toml", "--out", "trial")["recommended"] == "stars"


@pytest.mark.slow
def test_the_web_page_offers_and_releases_it(tmp_path):
    with serving(tmp_path / "temporary") as served:
        state = served.run("open", {"data.csv": Path("data.csv").read_text("utf-8")})
        assert state["methods"]["stars"]["offer"] == ["Only stars", "Nothing is left."]
        served.run("load", {"toy.toml": SPEC}, spec="toy.toml")
        shown = served.run("release")["results"]["release"]
    assert (shown["guarantee"]["statement"], shown["formal"], shown["grouped"]) == (PROMISE, True, False)
