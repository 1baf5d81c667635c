"""Consent in a release: who and what is left out, and what is said of it."""

import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import cohortveil
from cohortveil.jobs.consent import write_example
from cohortveil.methods import METHODS
from cohortveil.reading.consent import apply_consent
from cohortveil.releases import draft as drafting
from cohortveil.spec.consent import POOLED
from cohortveil.spec.plan import Plan

from helpers.support import QUASI, class_passes, classes_of, cohort, draft, read_rows

TODAY = datetime.date.today()
PAST, FUTURE = TODAY - datetime.timedelta(2), TODAY + datetime.timedelta(2)
HEADER = "person,purpose,decision,start,end"
SPEC = """
[roles]
person = "who"
quasi = ["age"]
keep = ["*"]
[privacy]
k = 1
[consent]
"""
FLAGS = ("--json", "--force", "--no-report")
TABLE = 'table = "consent.csv"\npurpose = "research"\n'


@pytest.fixture
def run(release, tmp_path):
    """Releases the people "keep" and `who`. The first has always consented."""

    def call(records, who="7", settings=TABLE, header=HEADER):
        always = "keep,research,permit" + "," * (header.count(",") - 2)
        (tmp_path / "consent.csv").write_text("\n".join([header, always, *records]) + "\n", encoding="utf-8")
        return release(f"who,age,arm,lab\nkeep,40,first,1\n{who},50,second,2\n", SPEC + settings, *FLAGS)

    return call


def released(outcome):
    assert outcome.status == 0, outcome.err
    return "second" in [row["arm"] for row in read_rows("out/share/data.csv")]


@pytest.mark.parametrize(
    ("records", "opt_in", "opt_out"),
    [
        ([], False, True),
        (["7,research,permit,,"], True, True),
        ([f"7, Research ,PERMIT,{PAST},{FUTURE}"], True, True),
        ([f"7,research,permit,{TODAY},{TODAY}"], True, True),
        (["7,research,permit,25.01.2001,31.12.9999"], True, True),
        (["7,*,permit,,"], True, True),
        (["7,HRESCH,permit,,"], True, True),
        (["7,CLINTRCH,permit,,"], False, False),
        (["7,marketing,permit,,"], False, True),
        ([f"7,research,permit,,{PAST}"], False, False),
        ([f"007,research,permit,,{PAST}"], False, False),
        ([f"7,research,permit,{FUTURE},"], False, False),
        ([f"7,research,permit,,{PAST}T10:30:00+02:00", f"8,research,permit,,{FUTURE}"], False, False),
        ([f"7,research,permit,,{TODAY}", f"8,research,permit,,{PAST} 10:30:00"], True, True),
        (["007,research,permit,,"], True, True),
        (["P7,research,permit,,"], False, True),
        (["7,research,deny,,", "7,research,permit,,"], False, False),
        (["7,research,permit,,", f"7,research,deny,{TODAY},"], False, False),
        (["7,research,permit,,", f"7,research,deny,,{PAST}"], True, True),
        (["7,research,permit,,", "7,marketing,deny,,"], True, True),
        *(
            (["7,research,permit,,", f"7,{purpose},deny,,"], False, False)
            for purpose in ("", "all", "NA", "CLINTRCH", "marketing/research", "Cancer research", "HRESCH; TREAT")
        ),
        *(
            (["7,research,permit,,", f"7,{purpose},deny,,"], False, False)
            for purpose in ("all purposes", "Everything", "any use of my data", "withdrawn", "all but treatment")
        ),
        (["7,research,permit,,", "7,all marketing,deny,,"], True, True),
    ],
)
def test_who_is_released(run, records, opt_in, opt_out):
    assert released(run(records)) == opt_in
    assert released(run(records, settings=TABLE + "opt_out = true")) == opt_out


@pytest.mark.parametrize(
    "spellings",
    [
        ("ab7", "AB7"),
        ("7", " 7 "),
        ("7", "007"),
        ("7", "7.0"),
        ("07.0", "7.00"),
        ("943476", "943 476"),
        ("P007", "p7"),
    ]
    + [("7", other) for other in ("\u00a07", "7\u200b", "'007", "\uff17", "Patient/7")],
)
def test_no_spelling_turns_a_deny_into_a_release(run, tmp_path, spellings):
    for who, written in (spellings, spellings[::-1]):
        assert not released(run([f"{who},research,permit,,", f"{written},research,deny,,"], who))
        (tmp_path / "list.txt").write_text(f"id\r\n{written}\r\n", encoding="utf-8")
        assert not released(run([], who, 'exclude = "list.txt"'))


def test_a_thousands_mark_hides_no_deny(run):
    assert not released(run(["12000,research,permit,,", '"12,000",research,deny,,'], "12000"))


@pytest.mark.parametrize(
    ("refused", "purpose", "goes_in"),
    [
        ("HRESCH", "cancer research", False),
        ("CLINTRCH", "cancer research", False),
        ("research", "clinical trial", False),
        ("HRESCH", "biobank", False),
        ("marketing", "HMARKT", False),
        ("HMARKT", "cancer research", True),
        ("research", "marketing", True),
        ("study B", "study A", True),
    ],
)
def test_a_refusal_reaches_a_purpose_in_other_words(run, refused, purpose, goes_in):
    records = ["keep,*,permit,,", "7,*,permit,,", f"7,{refused},deny,,"]
    assert released(run(records, settings=TABLE.replace("research", purpose))) == goes_in


@pytest.mark.parametrize("entry", ["7 8", "8  007", "8\u00a07"])
def test_a_refusal_of_several_ids_leaves_out_each(run, tmp_path, entry):
    (tmp_path / "list.txt").write_text(entry, encoding="utf-8")
    outcome = run([], settings='exclude = "list.txt"')
    assert not released(outcome) and outcome.json["consent"]["reasons"]["excluded"] == 1
    assert not released(run(["7,research,permit,,", f"{entry},research,deny,,"]))


def test_no_part_of_the_records_is_passed_over(run, tmp_path):
    for above in ("7,research,deny,,", "Permits cover our own use only"):
        (tmp_path / "c.csv").write_text(
            f"{above}\n{HEADER}\nkeep,research,permit,,\n7,research,permit,2020-01-01,\n", "utf-8"
        )
        assert run([], settings=TABLE.replace("consent.csv", "c.csv")).status == 2
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as book:
        for sheet, decision in (("Consents", "permit"), ("Withdrawals", "deny")):
            pl.DataFrame({"person": ["7"], "purpose": ["research"], "decision": [decision]}).write_excel(book, sheet)
    assert "more than one sheet" in run([], settings=TABLE.replace("consent.csv", "c.xlsx")).err
    assert not (tmp_path / "out").exists()


def test_no_date_undoes_a_withdrawal(run):
    then = TABLE + "date = 2020-06-01"
    assert released(run(["7,research,permit,2020-01-01,2020-12-31"], settings=then))
    assert not released(run(["7,research,permit,,", "7,research,deny,2021-01-01,"], settings=then))


def test_columns_and_researchers(run):
    def columns(records, more=""):
        outcome = run(records, settings=TABLE + more, header=HEADER + ",resource,researcher")
        return released(outcome), list(read_rows("out/share/data.csv")[0])

    every, permit = ["age", "arm", "lab"], "7,research,permit,,,,"
    assert columns([permit, "7,research,deny,,,LAB,"]) == (False, every)
    assert columns([permit, "7,research,deny,,,lab,"], 'partial = "drop-column"') == (True, ["age", "arm"])
    assert columns([permit, "7,research,deny,,,lab,", "keep,research,deny,,,lab,"]) == (True, ["age", "arm"])
    assert columns([permit, "7,research,deny,,,genes,"], 'partial = "drop-column"') == (False, every)
    mapped = 'partial = "drop-column"\nresources.basics = ["age", "arm"]'
    assert columns(["7,research,permit,,,basics,"], mapped) == (True, ["age", "arm"])
    assert not columns(["7,research,permit,,,,lab A"])[0]
    assert not columns([permit, "7,research,deny,,,,lab B"])[0]
    assert columns(["7,research,permit,,,,lab A", "7,research,deny,,,,lab B"], 'researchers = ["Lab A"]')[0]
    assert not columns(["7,research,permit,,,,lab A"], 'researchers = ["lab A", "lab B"]')[0]
    for whom in ("NA", "all", '"lab B, lab A"'):
        assert not columns([permit, f"7,research,deny,,,,{whom}"], 'researchers = ["lab A"]')[0]


@pytest.mark.parametrize(
    ("record", "place"),
    [
        ("7,research,CANARY,,", 'line 3, column "decision"'),
        ("7,research,deny,CANARY,", 'line 3, column "start"'),
        ("7,research,deny,03/04/2020,", 'column "start"'),
        ("7,research,deny,2021-01-01,2020-01-01", 'line 3, column "end"'),
        (",CANARY,deny,,", 'line 3, column "person"'),
        ("1.23457E+11,research,deny,,", 'line 3, column "person"'),
        ("CANARY,,permit,,", 'line 3, column "purpose"'),
    ],
)
def test_a_bad_record_is_located_but_not_quoted(run, tmp_path, record, place):
    outcome = run([record])
    assert outcome.status == 2 and f"consent.csv, {place}" in outcome.err and "CANARY" not in outcome.err
    assert not (tmp_path / "out").exists()


def test_what_would_hide_a_refusal_is_refused_or_named(run, tmp_path):
    assert "column 6 is not understood" in run([], header=HEADER + ",only_if").err
    assert "no record speaks" in run([], settings=TABLE.replace("research", "reserch") + "opt_out = true").err
    for text, words in (("MRN-7\n", "names nobody"), ("7,withdrew\n", "line 1"), ("\n", "is empty")):
        (tmp_path / "list.txt").write_text(text, "utf-8")
        assert words in run([], settings='exclude = "list.txt"').err
    limits = " ".join(
        run(["7,reserch,deny,,", "8,research,deny,,", "07,research,permit,,"]).json["guarantee"]["limits"]
    )
    assert all(words in limits for words in ("nobody in the table: 1.", "not plausible: 1."))
    assert run(["keep,research,deny,,"]).status == 1


def test_a_permit_that_names_nobody_is_counted(run):
    def limits(records):
        return " ".join(run(records).json["guarantee"]["limits"])

    assert "Permits that name" not in limits(["7,research,permit,,", "8,marketing,permit,,"])
    assert "Permits that name nobody in the table: 2." in limits(["8,research,permit,,", "9,research,permit,,"])


def decisions(frame, seed):
    """Random records, the people whom they allow by the definitions, and the one of those who refuses "cost"."""
    rng, lines, allowed = np.random.default_rng(seed), [], []
    for who in frame["who"].unique(maintain_order=True):
        permit, lapsed, deny, other = rng.random(4) < [0.85, 0.2, 0.15, 0.2]
        lines += [f"{who},research,permit,{PAST},,"] * int(permit) + [f"{who},research,permit,,{PAST},"] * int(lapsed)
        lines += [f"{rng.choice([who.lower(), f' {who}.0', who.replace('-', '-00')])},research,deny,,,"] * int(deny)
        lines += [f"{who},marketing,deny,,,"] * int(other)
        lines += [f"{who},research,deny,,,cost"] * int(permit and not deny and not allowed)
        allowed += [who] if permit and not deny else []
    return "\n".join([HEADER + ",resource", *rng.permutation(lines)]) + "\n", set(allowed), allowed[0]


def spec_for(method, consent):
    """A rule from what the method says that it needs."""
    amounts = {"k": 4, "l": 2, "epsilon": 2.0, "delta": 1e-6, "max_rows_per_person": 1}
    needed = {method.needs, getattr(method, "needs_too", None)}
    needed |= {"delta", "max_rows_per_person"} & method.meets if "epsilon" in needed else set()
    public = {
        "age": {"bounds": [0, 110]},
        "dose": {"bounds": [0, 100]},
        "sex": {"values": list("FMX")},
        "place": {"values": list("abcde")},
        "dx": {"values": ["heart", "flu", "gout", "ulcer"]},
        "flag": {"values": ["0", "1"]},
        "cost": {"bounds": [0, 300]},
    }
    quick = {"cluster": {"effort": "fast"}, "mo-obam": {"particles": 6, "iterations": 4, "clusters": 12}}
    private = "epsilon" in needed
    vouched = {name: {"contains": "nothing-identifying"} for name in ("place", "flag")}
    return {
        "roles": {"person": "who", "identifier": ["row"], "quasi": QUASI, "sensitive": ["dx"], "keep": ["*"]},
        "columns": public if private else vouched,
        "privacy": {key: amount for key, amount in amounts.items() if key in needed},
        "method": {"name": method.name, **quick.get(method.name, {})},
        "consent": consent,
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.parametrize("name", METHODS)
def test_nothing_without_consent_is_in_any_release(name, seed, tmp_path):
    method = METHODS[name]
    frame = cohort(seed, rows=240)
    if method.needs == "epsilon":  # A private method may release only rows that are alike by the dozen.
        frame = cohort(seed, "all equal", rows=4000)
    frame = frame.with_columns(who="ID-" + pl.col("who"))
    frame = frame.unique("who", keep="first", maintain_order=True) if method.guarantee.kind == "anatomy" else frame
    records, allowed, partly = decisions(frame, seed)
    private = method.needs == "epsilon"
    allowed -= {partly} if private else set()
    (tmp_path / "consent.csv").write_text(records, "utf-8")
    marks = {"place": "CANARY", "dx": "CANARY", "flag": "CANARY", "dose": "0.123456"}
    has = pl.col("who").is_in(allowed)
    frame = frame.with_columns(pl.when(has).then(c).otherwise(pl.lit(m)).alias(c) for c, m in marks.items())
    spec = spec_for(method, {"table": str(tmp_path / "consent.csv"), "purpose": "research", "partial": "drop-column"})
    out = tmp_path / "out"
    made = cohortveil.release(frame, spec, out, seed=seed, report=bool(seed))

    went_in = read_rows(out / "private/rows.csv")
    assert {row["person"] for row in went_in} <= allowed
    assert all(frame["who"][int(row["input_row"]) - 1] == row["person"] for row in went_in)
    assert made.before.people == len(allowed) and ("cost" in made.data.columns) == private
    assert made.summary.consent.left_out_people == frame["who"].n_unique() - len(allowed)
    shared = "".join(file.read_text("utf-8") for file in (out / "share").iterdir())
    assert "CANARY" not in shared and ("cost" in shared) == private
    assert not any("ID-" in file.read_text("utf-8") for file in (out / "evidence").iterdir())
    assert cohortveil.verify(out).holds
    if method.needs == "k":
        who = {row["released_row"]: row["person"] for row in went_in}
        rows = [{**row, "who": who[str(at)]} for at, row in enumerate(made.data.to_dicts(), start=1)]
        assert all(class_passes(group, rows, {"k": 4}, [], "who") for group in classes_of(rows, QUASI))
    if method.guarantee.kind != "noise" and "epsilon" not in spec["privacy"]:
        del spec["consent"]
        cohortveil.release(frame.filter(has).drop("cost"), spec, tmp_path / "alone", seed=seed, report=False)
        for file in (out / "share").iterdir():
            assert file.read_bytes() == (tmp_path / "alone/share" / file.name).read_bytes()


def test_the_checker_notices_a_table_that_was_not_filtered(run, monkeypatch):
    monkeypatch.setattr(
        drafting.TableDraft, "people", lambda self: pl.DataFrame({"released_row": [1], "person": ["7"]})
    )
    outcome = run([])
    assert outcome.status == 1 and "consent records" in outcome.err


def test_the_evidence_outlives_the_records_and_makes_no_new_release(run, cli, tmp_path):
    run(["7,research,deny,,"])
    (tmp_path / "consent.csv").unlink()
    spec = cohortveil.Spec.load("out/evidence/spec.toml")
    assert cohortveil.verify("out").holds
    assert draft("data.csv", spec, None).first.table.rows == 1
    part = apply_consent(cohortveil.read("data.csv", spec), Plan.of(spec).first)
    assert part.table.input_rows.tolist() == [1] and part.table.spec.consent is None
    again = cli("release", "data.csv", "--spec", "out/evidence/spec.toml", "--out", "again")
    assert again.status == 2 and "today's consent records" in again.err


def test_skew_is_counted_and_small_counts_cannot_be_worked_out(release, tmp_path):
    groups = {"a": (100, 50), "b": (100, 0), "c": (60, 20), "d": (30, 3), "e": (40, 12)}
    people = [(f"{name}{at}", name, at < gone) for name, (size, gone) in groups.items() for at in range(size)]
    (tmp_path / "list.txt").write_text("\n".join(who for who, _, gone in people if gone), "utf-8")
    data = "who,age\n" + "".join(f"{who},{name}\n" for who, name, _ in people)
    found = release(data, SPEC + 'exclude = "list.txt"', "--json").json["consent"]

    shown = {band["band"]: (band["people"], band["left_out"]) for band in found["subgroups"]}
    assert shown == {"a": (100, 50), "b": (100, 0), "c": (60, 20), POOLED: (70, 15)}
    assert (found["subgroups"][0]["share_before"], found["subgroups"][0]["share_after"]) == (100 / 330, 50 / 245)
    assert found["reasons"]["excluded"] == 85
    assert "<strong>85</strong> (25.8%) were left out" in (tmp_path / "out/evidence/report.html").read_text("utf-8")
    (tmp_path / "list.txt").write_text("a1", "utf-8")
    assert release(data, SPEC + 'exclude = "list.txt"', "--json", "--force").json["consent"]["subgroups"] == []


def test_cohort_scores_and_a_patients_page(release, cli, tmp_path):
    example = write_example(tmp_path / "example").read_text("utf-8")
    (tmp_path / "files").mkdir()
    for who in ("p1", "p2", "p3"):
        own = example.replace("0.9, weight = 2", "0.1, weight = 2") if who == "p1" else example.partition("[study]")[0]
        (tmp_path / f"files/{who}.toml").write_text(own.replace("example-1", who).replace("2035", "2999"), "utf-8")
    spec = SPEC.replace('keep = ["*"]', 'sensitive = ["dx"]') + (
        'folder = "files"\npurpose = "research"\nresearchers = ["Organization/example-registry"]\n'
        'resources.diagnosis = ["age", "dx"]\nstudy = "example/consent.toml"\ndate = 2030-01-01'
    )
    assert release("who,age,dx\np1,40,flu\np2,40,gout\np2,40,ulcer\np3,40,cold\np4,40,pox\n", spec).status == 0

    scores = {row["person"]: row for row in read_rows("out/private/scores.csv")}
    assert {who: (row["resources"], row["l"]) for who, row in scores.items()} == {
        "p1": ("1", "4"),
        "p2": ("2", "4"),
        "p3": ("1", "4"),
    }
    assert float(scores["p2"]["score"]) == 77  # The worked value, from the measured l.
    assert float(scores["p3"]["score"]) - float(scores["p1"]["score"]) == pytest.approx(25 * 0.2)
    found = cli("consent", "out", "--person", "P1", "--page", "p1.html", "--json").json
    assert found["cpiq"]["score"] == pytest.approx(float(scores["p1"]["score"]))
    assert not any(word in (tmp_path / "p1.html").read_text("utf-8") for word in ("p2", "p3", "gout", "pox"))
    assert cli("consent", "out", "--person", "p4").status == 2
    assert cli("consent", "out", "--person", "p1", "--page", "out/share/p1.html").status == 2


def test_a_withdrawal_finds_earlier_releases(run, cli, tmp_path):
    for name, records in (("with", ["7,research,permit,,"]), ("without", [])):
        run(records)
        shutil.move("out", tmp_path / "kept/2020" / name)
    for name in ("lost", "edited"):
        shutil.copytree("kept/2020/with", f"kept/{name}")
    shutil.rmtree("kept/lost/private")
    (tmp_path / "kept/edited/private/rows.csv").write_text("input_row,released_row,person\n1,1,keep\n", "utf-8")
    cohortveil.release("data.csv", {"roles": {"quasi": ["age"], "keep": ["*"]}, "privacy": {"k": 1}}, "kept/rows")

    found = json.loads(cli("withdrawn", "007", "kept", "kept/2020", "--json").out)["releases"]
    assert {Path(item["folder"]).name: item["status"] for item in found} == {
        "with": "released",
        "without": "absent",
        "lost": "unknown",
        "edited": "unknown",
        "rows": "unknown",
    }
    assert f"{Path('kept/2020/with')}  Rows: 1." in cli("withdrawn", "7", "kept").out
    assert cli("withdrawn", "7", "kept/lost/evidence").status == 2
