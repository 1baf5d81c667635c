"""What `release` writes, and what it leaves when it cannot."""

import dataclasses
import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.folder import publishing as folder
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.recode import Recoding, recode
from cohortveil.methods import METHODS

from helpers.small import DATA, SPEC
from helpers.support import cohort, read_rows, table
from helpers.systems import is_private, not_on_windows

SIMPLE = 'roles.quasi = ["x"]\nroles.keep = ["*"]\nprivacy.k = 2\n'


def listing(path):
    return sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())


def test_the_folder(release, tmp_path):
    result = release(DATA, SPEC, "--json")
    out = tmp_path / "out"

    assert result.status == 0
    assert result.json == json.loads((out / "evidence/summary.json").read_text("utf-8"))
    assert listing(out) == [
        *(f"evidence/{name}" for name in ("manifest.json", "report.html", "spec.toml", "summary.json")),
        *("private/rows.csv", "share/data.csv", "share/dictionary.md"),
    ]
    assert is_private(out / "private")
    assert list(read_rows(out / "share/data.csv")[0]) == ["row", "age", "dose", "sex", "place", "dx", "flag"]
    assert "spread is understated" in (out / "share/dictionary.md").read_text("utf-8")


def test_it_ends_by_saying_what_may_be_sent(release, tmp_path):
    assert release(DATA, SPEC, "--no-report").out.splitlines()[-1].startswith(f"Only {Path('out/share')} may be sent")
    assert not (tmp_path / "out/evidence/report.html").exists()


def test_kept_cells_are_as_written_unless_they_would_run(release):
    same = ["007", "?", "250.80", "None", " a ", 'a,"b"\nc', "", "-3.5", "-", "++", "1e5", "NA"]
    runs = ["=1+1", "@SUM(A1)", "-2+3", "\t=cmd"]
    release(pl.DataFrame({"x": 1, "kept": same + runs}).write_csv(), SIMPLE)

    assert sorted(row["kept"] for row in read_rows("out/share/data.csv")) == sorted(same + [f"'{c}" for c in runs])
    assert "no spreadsheet runs them: 4." in Path("out/share/dictionary.md").read_text("utf-8")


def test_sensitive_values_that_look_like_formulas_are_still_measured():
    frame = table("x,test: 1,+ve / 1,+ve / 9,-ve / 9,-ve / 9,-ve / 9,-ve")
    spec = {"roles": {"quasi": ["x"], "sensitive": ["test"]}, "privacy": {"k": 2}}
    made = cohortveil.anonymize(frame, spec | {"columns": {"test": {"disclosing": ["+ve"], "order": ["-ve", "+ve"]}}})
    assert made.after.homogeneous == 2


def test_row_order_follows_neither_the_input_nor_the_classes():
    made = cohortveil.anonymize(
        pl.DataFrame({"x": range(2000), "row": range(2000)}),
        {
            "roles": {"quasi": ["x"], "keep": ["row"]},
            "columns": {"row": {"contains": "nothing-identifying"}},
            "privacy": {"k": 5},
        },
    )
    assert abs(np.corrcoef(made.data["row"].cast(int), np.arange(2000))[0, 1]) < 0.15
    assert (made.data["x"] == made.data["x"].shift()).sum() < 40


def test_a_seed_fixes_the_file_and_stays_private(release, tmp_path):
    first = release(DATA, SPEC, "--seed", 918273645, "--json").json
    second = release(DATA, SPEC, "--seed", 918273645, "--json", "--force").json
    holders = [
        name for name in listing(tmp_path / "out") if "918273645" in (tmp_path / "out" / name).read_text("utf-8")
    ]
    assert first["seeded"] and first["sha256"] == second["sha256"]
    assert holders == ["private/seed.txt"]


def test_an_identifier_and_a_rare_category_reach_no_side_file(release, tmp_path):
    frame = cohort(0)
    result = release(
        frame.with_columns(frame[name].scatter(3, "CANARY7") for name in ("cost", "place")).write_csv(), SPEC
    )
    texts = [
        (tmp_path / "out" / name).read_text("utf-8") for name in listing(tmp_path / "out") if name != "share/data.csv"
    ]
    assert result.status == 0
    assert not any("CANARY7" in text for text in [*texts, result.out, result.err])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("rounded", ("21", "1.23", "2020-01-02", "b1 to b3", "*", "6")),
        ("mean", ("21.333333333333332", "1.2333333333333334", "2020-01-02", "b1 to b3", "*", "6")),
        ("range", ("[20, 24]", "[1.10, 1.50]", "[2020-01-01, 2020-01-04]", "b1 to b3", "*", "*")),
    ],
)
def test_the_three_kinds_of_value(values, expected):
    frame = table(
        "age,dose,day,band,sex,gap: 20,1.10,2020-01-01,b1,F,5 / 20,1.10,2020-01-01,b2,F,7 / 24,1.50,2020-01-04,b3,M,_"
    )
    spec = {"roles": {"quasi": ["*"]}, "columns": {"band": {"type": "ordinal"}}, "privacy": {"k": 3}}
    assert cohortveil.anonymize(frame, spec | {"method": {"values": values}}).data.rows() == [expected] * 3


def test_blanks_stay_blank_where_enough_people_share_them():
    frame = table("age,sex: _,F / _,F / 40,_ / 40,_")
    made = cohortveil.anonymize(frame, {"roles": {"quasi": ["*"]}, "privacy": {"k": 2}})
    assert (sorted(made.data.rows()), made.loss) == (sorted(frame.rows()), 0)


@pytest.mark.parametrize(
    ("privacy", "remedy"),
    [
        ("k = 90", "lower k to {people} or less"),
        ("k = 2\nl = 5", "Lower l to 4 or less"),
        ('k = 2\nl = 4\nl_kind = "entropy"', "Lower l to 3."),
        ('k = 2\nl = 4\nl_kind = "recursive"\nc = 1', "Raise c above"),
    ],
)
def test_an_impossible_rule_says_what_would_work(release, tmp_path, privacy, remedy):
    result = release(DATA, SPEC.replace("k = 4\nl = 2", privacy))
    assert result.status == 1
    assert remedy.format(people=cohort(0)["who"].n_unique()) in result.err
    assert not (tmp_path / "out").exists()


BROKEN = {
    "leaves rows alone": lambda table: np.arange(table.rows),
    "counts rows as people": lambda table: np.where(table.person == np.bincount(table.person).argmax(), 0, 1),
    "ignores l": lambda table: table.sensitive[0].codes,
    "drops a row": lambda table: np.minimum(np.arange(table.rows) - 1, 0),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_method_leaves_no_folder(release, tmp_path, monkeypatch, fault):
    def run(table, options, rng):
        groups = Groups.of(BROKEN[fault](table))
        return Recoding(groups, recode(table, groups, "mean"))

    monkeypatch.setitem(METHODS, "cluster", dataclasses.replace(METHODS["cluster"], run=run))
    result = release(DATA, SPEC)

    assert result.status == 1
    assert listing(tmp_path) == ["data.csv", "spec.toml"]
    with pytest.raises(cohortveil.RuleNotMet):
        cohortveil.anonymize("data.csv", "spec.toml")


def test_a_librarys_exception_is_never_shown(release, monkeypatch):
    def run(table, options, rng):
        raise ValueError("could not parse CANARY7")

    monkeypatch.setitem(METHODS, "cluster", dataclasses.replace(METHODS["cluster"], run=run))
    result = release(DATA, SPEC, "--json")
    assert result.status == result.json["exit_status"] == 3
    assert not re.search("CANARY7|Traceback", result.out + result.err)


@pytest.mark.parametrize("files_that_fit", [0, 3, 6])
def test_a_full_disk_leaves_the_earlier_release_and_nothing_else(release, tmp_path, monkeypatch, files_that_fit):
    release(DATA, SPEC)
    before, synced = listing(tmp_path), []

    def fsync(descriptor):
        if len(synced) == files_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        synced.append(descriptor)

    monkeypatch.setattr(folder.os, "fsync", fsync)
    result = release(DATA, SPEC, "--force")

    assert (result.status, listing(tmp_path)) == (2, before)
    assert "No space left" in result.err
    assert cohortveil.verify("out").holds


@not_on_windows("Windows cannot send a process these signals")
@pytest.mark.parametrize("death", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_run_killed_while_writing_leaves_no_folder(release, tmp_path, death):
    (tmp_path / "data.csv").write_text(DATA)
    (tmp_path / "spec.toml").write_text(SPEC)
    program = (
        "import os, signal, cohortveil.cli; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"os.fsync = lambda _: os.kill(os.getpid(), signal.{death}); cohortveil.cli.main()"
    )
    killed = subprocess.run(
        [sys.executable, "-c", program, "release", "data.csv", "--spec", "spec.toml", "--out", "out"],
        capture_output=True,
    )

    assert killed.returncode != 0 and b"Traceback" not in killed.stderr
    assert not (tmp_path / "out").exists() and (tmp_path / "data.csv").read_text("utf-8") == DATA
    assert len(list(tmp_path.iterdir())) == (3 if death == "SIGKILL" else 2)
    release(DATA, SPEC)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "out", "spec.toml"]


def test_force_loses_nothing_that_cohortveil_did_not_write(release, cli, tmp_path):
    release(DATA, SPEC)
    (tmp_path / "out/notes.txt").write_text("mine")

    assert release(DATA, SPEC).status == 2
    assert release(DATA, SPEC, "--force").status == 0
    assert [path.read_text("utf-8") for path in tmp_path.glob("out.replaced-*/notes.txt")] == ["mine"]
    assert cli("release", "data.csv", "--spec", "spec.toml", "--out", tmp_path, "--force").status == 2


def test_the_report_is_offline_escaped_and_states_its_limits(release):
    name = "<img src=x onerror=alert(1)>"
    summary = release(DATA.replace("flag", name), SPEC, "--json").json
    page = Path("out/evidence/report.html").read_text("utf-8")

    assert summary["sha256"] in page and "with one more fact, " in page
    assert "&lt;img src=x" in page
    assert not re.search(r"<(img|script|link)|https?:", page)


def test_the_demo_is_labelled_synthetic_and_verifies(cli):
    result = cli("demo")
    assert result.status == 0 and "synthetic" in result.out
    assert "synthetic" in Path("cohortveil-demo/share/dictionary.md").read_text("utf-8")
    assert not {"name", "phone", "patient_id"} & set(read_rows("cohortveil-demo/share/data.csv")[0])
    assert cli("verify", "cohortveil-demo").status == 0


def test_help_imports_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cohortveil", "--help"], capture_output=True, text=True
    )
    assert run.returncode == 0 and "release" in run.stdout
    assert not re.search(r"\| +(numba|sklearn|polars|numpy|pydantic)$", run.stderr, re.MULTILINE)


def test_a_mistyped_flag_is_bad_input(cli):
    assert cli("release", "data.csv", "--spek", "x").status == 2


def test_diversity_that_may_be_false_is_said_beside_the_verdict():
    spec = {"roles": {"quasi": ["q"], "sensitive": ["s"]}, "privacy": {"k": 2, "l": 2}}
    made = cohortveil.anonymize(pl.DataFrame({"q": 1, "s": ["flu", "none"]}), spec)
    assert any("counts towards l" in limit for limit in made.guarantee.limits)


def test_force_keeps_a_release_that_was_edited(release, tmp_path):
    release(DATA, SPEC)
    (tmp_path / "out/share/dictionary.md").write_text("mine")
    release(DATA, SPEC, "--force")
    assert [path.read_text("utf-8") for path in tmp_path.glob("out.replaced-*/share/dictionary.md")] == ["mine"]


def test_the_checker_too_counts_two_spellings_of_an_id_as_one_person(tmp_path):
    frame = table("who,age: ab7,20 / AB7,20 / c,20 / d,60 / e,60 / f,60")
    spec = {"roles": {"person": "who", "quasi": ["age"]}, "privacy": {"k": 2}}
    assert cohortveil.release(frame, spec, tmp_path / "out").after.k == cohortveil.verify(tmp_path / "out").k == 2
