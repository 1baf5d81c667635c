"""Private statistics, and the ledger that pays for them."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.dp.ledger import fingerprint
from cohortveil.storage.cells import Cells

from helpers.systems import link, not_on_windows

SPEC = """
[roles]
person = "who"
quasi = ["age", "sex"]
sensitive = ["stay"]
[columns]
age = { bounds = [0, 100] }
sex = { values = ["F", "M", "X"] }
stay = { order = ["<3", "3-7", ">7"] }
[privacy]
epsilon = EPSILON
max_rows_per_person = 2
[method]
name = "synthetic"
"""
ROWS = "who,age,sex,stay\n1,20,F,<3\n2,30,F,3-7\n3,40,M,>7\n4,250,M,>7\n5,,F,<3\n6,CANARY7,CANARY7,CANARY7\n"
FLAGS = ("query", "data.csv", "--spec", "spec.toml", "--ledger", "ledger.json", "--json", "--epsilon")
EXACT = 1e10


@pytest.fixture
def ask(cli):
    def call(epsilon, *words, total=1e12, rows=ROWS):
        Path("data.csv").write_text(rows, "utf-8")
        Path("spec.toml").write_text(SPEC.replace("EPSILON", str(total)), "utf-8")
        return cli(*FLAGS, epsilon, *(words or ["count"]))

    return call


def entries():
    return json.loads(Path("ledger.json").read_text("utf-8"))["entries"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("count", 6),
        ("count --by sex", {"F": 3, "M": 2, "X": 0}),
        ("count --where sex=F --where age>=25", 1),
        ("count --where sex!=F", 3),
        ("count --where stay=<3", 2),
        ("count --where stay>=3-7", 3),
        ("count --where age=", 1),
        ("sum age", 190),
        ("mean age --where sex=M", 70),
        ("quantile age --q 0.6", 40),
        ("histogram age --bins 2", {"[0, 50)": 3, "[50, 100]": 1}),
        ("histogram stay", {"<3": 2, "3-7": 1, ">7": 2}),
    ],
)
def test_with_next_to_no_noise_the_answer_is_the_truth(ask, words, expected):
    found = ask(EXACT, *words.split())
    assert found.json["answer"] == pytest.approx(expected, abs=1e-3)
    assert "CANARY7" not in found.out + Path("ledger.json").read_text("utf-8") and not found.err


def test_one_row_of_blanks_does_not_bring_empty_rows_to_life(tmp_path):
    spec, counts = {"roles": {"keep": ["*"]}, "privacy": {"epsilon": EXACT}}, []
    for at, more in enumerate(("", "3,\n")):
        (tmp_path / "data.csv").write_text("a,b\n1,1\n,2\n" + ",\n" * 50 + more, "utf-8")
        counts.append(cohortveil.query(tmp_path / "data.csv", spec, "count", ledger=tmp_path / str(at), epsilon=EXACT))
    assert [found.answer for found in counts] == [2, 3]


def test_several_groupings_nest(ask):
    assert ask(EXACT, "histogram", "stay", "--by", "sex").json["answer"]["M"] == {"<3": 0, "3-7": 0, ">7": 2}


def test_a_person_with_a_thousand_rows_moves_an_answer_by_the_cap(ask):
    heavy = ROWS + "7,100,X,>7\n" * 1000
    assert ask(EXACT, rows=heavy).json["answer"] == 6 + 2
    assert ask(EXACT, "count", "--by", "sex", rows=heavy).json["answer"]["X"] == 2
    assert ask(EXACT, "sum", "age", rows=heavy).json["answer"] == pytest.approx(190 + 200, abs=1e-3)


@pytest.mark.parametrize("statistic", ["count", "sum", "mean", "quantile"])
def test_intervals_cover_the_truth(statistic, tmp_path):
    groups, values = 500, np.arange(201) // 2
    frame = pl.DataFrame({"g": np.repeat(np.arange(groups), 201), "x": np.tile(values, groups)})
    columns = {"g": {"values": list(range(groups))}, "x": {"bounds": [0, 100]}}
    spec = {"roles": {"keep": ["*"]}, "columns": columns, "privacy": {"epsilon": 1}}
    column = None if statistic == "count" else "x"
    found = cohortveil.query(frame, spec, statistic, column, by="g", ledger=tmp_path / "ledger", epsilon=1)

    truth = {"count": 201, "sum": values.sum(), "mean": values.mean(), "quantile": 50}[statistic]
    low, high = np.array(list(found.interval.values())).T
    assert ((low <= truth) & (truth <= high)).mean() > 0.88
    assert np.median(high - low) < 0.8 * truth


def test_budget_arithmetic_is_exact_and_a_refusal_spends_nothing(ask):
    assert ask(0.4, total=0.3).status == 1 and not list(Path().glob("ledger*"))
    assert [(each["spent"], each["remaining"]) for each in (ask(0.1, total=0.3).json, ask(0.2).json)] == [
        (0.1, 0.2),
        (0.3, 0),
    ]
    before, refused = Path("ledger.json").read_bytes(), ask(1e-17)
    assert refused.status == 1 and "answer" not in refused.json
    assert Path("ledger.json").read_bytes() == before


@pytest.mark.parametrize(
    "words",
    [
        *(f"{epsilon} count" for epsilon in ("0", "-1", "nan", "inf", "-inf", "1e-300", "much")),
        *(f"1 {rest}" for rest in ("median age", "sum", "count age", "sum sex", "count --by age", "count --by who")),
        *(f"1 count --where {condition}" for condition in ("sex", "sex=f", "sex>F", "age>old", "aeg=3")),
        *("1 quantile age --q 1", "1 count --q 0.5", "1 histogram age --bins 0", "1 histogram sex --bins 2"),
    ],
)
def test_a_bad_question_is_exit_2_and_spends_nothing(ask, words):
    assert ask(*words.split()).status == 2
    assert not Path("ledger.json").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: "\0" * len(text),
        lambda text: text.replace('"0.5"', '"0.1"'),
        lambda text: json.dumps(json.loads(text) | {"entries": []}),
        lambda text: json.dumps(json.loads(text) | {"version": 3}),
    ],
)
def test_a_damaged_ledger_is_refused_and_never_reset(ask, damage):
    ask(0.5)
    Path("ledger.json").write_text(damaged := damage(Path("ledger.json").read_text("utf-8")), "utf-8")
    assert ask(0.1).status == 2
    assert Path("ledger.json").read_text("utf-8") == damaged


def test_the_ledger_is_tied_to_the_cells_and_the_unit(ask):
    ask(0.1)
    assert "another data set" in ask(0.1, rows=ROWS.replace("20", "21")).err
    ask(0.1)
    frame = pl.read_csv("data.csv", infer_schema=False).reverse()
    assert cohortveil.query(frame, "spec.toml", "count", ledger="ledger.json", epsilon=0.1).spent == 0.3
    with pytest.raises(BadInput, match="another person column"):
        cohortveil.query(frame, {"roles": {"keep": ["*"]}}, "count", ledger="ledger.json", epsilon=0.1)


def test_the_fingerprint_is_a_stored_format_whatever_the_pieces(monkeypatch):
    cells = Cells.of(pl.DataFrame({"b": ["2", "1", "é", ""], "A": ["x", "y", "z", ""]}))
    stored = "826a0daa2c6485f142ccb727851cca6c6e8e1d6870aa99bef7811521b03a5f0d"
    assert fingerprint(cells) == stored
    monkeypatch.setattr("cohortveil.runtime.memory.PIECE", 2)
    monkeypatch.setattr("cohortveil.dp.ledger._LINES_AT_ONCE", 3)
    assert fingerprint(cells) == stored


def test_a_link_is_not_a_second_budget(ask):
    ask(0.5, total=1)
    link(Path("soft"), "ledger.json")
    cohortveil.query("data.csv", "spec.toml", "count", ledger="soft", epsilon=0.25)
    assert len(entries()) == 2
    os.link("ledger.json", "hard")
    assert ask(0.25).status == 2


@not_on_windows("Windows has no modes")
def test_a_ledger_is_private_until_its_owner_shares_it(ask):
    ask(0.1)
    ledger = Path("ledger.json")
    assert ledger.stat().st_mode & 0o777 == 0o600
    ledger.chmod(0o660)
    ask(0.1)
    assert ledger.stat().st_mode & 0o777 == 0o660 and len(entries()) == 2


def test_no_answer_is_shown_if_the_ledger_cannot_be_written(ask, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    ask(0.1)
    monkeypatch.setattr(os, "fsync", full)
    found = ask(0.1)
    assert found.status == 2 and "answer" not in found.json and len(entries()) == 1


def test_releases_draw_on_the_same_ledger(ask, cli):
    rows = ROWS.rpartition("6,")[0]
    ask(1, total=3, rows=rows)
    flags = ("release", "data.csv", "--spec", "spec.toml", "--ledger", "ledger.json", "--json", "--no-report", "--out")
    assert cli(*flags, "all").status == 1 and not Path("all").exists()
    assert cli(*flags, "part", "--epsilon", 1.5).json["guarantee"]["epsilon"] == 1.5
    assert ask(0.25, rows=rows).json["remaining"] == 0.25

    spec = cohortveil.Spec.load("spec.toml").model_dump()
    hybrid = spec | {"method": {"name": "hybrid"}, "privacy": spec["privacy"] | {"k": 2}}
    with pytest.raises(BadInput, match="no ledger can account"):
        cohortveil.anonymize("data.csv", hybrid, ledger="ledger.json", epsilon=0.1)
    costly = spec | {"privacy": spec["privacy"] | {"delta": 1e-6}}
    with pytest.raises(RuleNotMet, match="needs delta"):
        cohortveil.release("data.csv", costly, "late", ledger="ledger.json", epsilon=0.1)
    assert not list(Path().glob("*late*"))
    cohortveil.anonymize("data.csv", spec | {"method": {"name": "laplace"}}, ledger="ledger.json", epsilon=0.1)
    assert "counts twice, which makes ε = 5.9." in " ".join(ask(0.15, rows=rows).json["limits"])


@pytest.mark.slow
def test_twenty_queries_at_once_never_overspend(ask):
    ask(2, total=0.7)
    command = [sys.executable, "-m", "cohortveil", *FLAGS, "0.1", "count"]
    with ThreadPoolExecutor(20) as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, capture_output=True), range(20)))

    assert sorted(run.returncode for run in runs) == [0] * 7 + [1] * 13
    answers = sorted((json.loads(run.stdout) for run in runs if not run.returncode), key=lambda found: found["spent"])
    assert [found["answer"] for found in answers] == [entry["result"] for entry in entries()]


DYING = """
import os, sys
from cohortveil.cli import main
left = int(sys.argv.pop(1))
def step(frame, event, argument):
    global left
    if not (left := left - 1):
        os._exit(137)
    return step
from cohortveil.storage.files import replace_file
sys.settrace(lambda frame, *_: step if frame.f_code is replace_file.__code__ else None)
main()
"""


@pytest.mark.slow
def test_death_at_each_line_of_spending_shows_no_unrecorded_answer(ask):
    ask(0.1)
    outcomes = []
    while not outcomes or outcomes[-1] != (True, 1):
        before = len(entries())
        command = [sys.executable, "-u", "-c", DYING, str(len(outcomes) + 1), *FLAGS, "0.1", "count"]
        run = subprocess.run(command, capture_output=True)
        assert run.returncode in (0, 137)
        outcomes.append((bool(run.stdout), len(entries()) - before))
    assert set(outcomes) == {(False, 0), (False, 1), (True, 1)}
