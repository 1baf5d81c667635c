"""Known facts and pseudonyms on Spark, beside the oracle and one machine."""

from dataclasses import replace

import polars as pl
import pytest

import cohortveil
from cohortveil.check import crowds
from cohortveil.risk import known
from cohortveil.spec import Plan
from cohortveil.storage.cells import Cells

from helpers.on_spark import on_spark
from helpers.support import cohort, figures_of, with_people

QUASI, FACTS = ["age", "sex"], ["dose", "place", "dx", "cost"]
CONTEXT = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.001}
PSEUDONYM = {"who": {"action": "pseudonymize"}}


def spec_of(privacy, method="cluster", **more):
    roles = {"person": "who", "quasi": QUASI, "facts": FACTS, "sensitive": ["dx", "flag"], "keep": ["row"]}
    return {"roles": roles, "privacy": {"k": 4, **privacy}, "method": {"name": method}, "context": CONTEXT, **more}


def saved(frame, folder):
    frame.write_parquet(folder / "in.parquet")
    return folder / "in.parquet"


def assert_alike(ours, theirs):
    assert figures_of(ours) == pytest.approx(figures_of(theirs))


@pytest.fixture
def known_in_parts(monkeypatch):
    """Only the driver sees this, so each of the several parts is still measured exactly."""
    monkeypatch.setattr(known, "EXACT_ROWS", 2000)
    return lambda: monkeypatch.setattr(known, "EXACT_ROWS", 10**6)


@on_spark
@pytest.mark.parametrize(("method", "privacy"), [("cluster", {"l": 2}), ("lattice", {"knows": 2})])
def test_crowds_hold_across_parts(method, privacy, oracle, tmp_path, in_parts, known_in_parts):
    frame, spec, out = cohort(3, "blanks", 2500), spec_of(privacy, method), tmp_path / "out"
    # Only a part with old patients could tell that these two go together.
    frame = frame.with_columns(place=pl.when(pl.col("age") > "7").then("place").otherwise(pl.lit("a")))
    frame = frame.with_columns(cost=pl.col("place").rank("dense").cast(pl.String))
    made = cohortveil.release(saved(frame, tmp_path), spec, out, engine="spark", report=False)
    known_in_parts()
    rows, alone, again = with_people(made.data, frame), cohortveil.anonymize(frame, spec), cohortveil.verify(out)
    found = oracle.known(oracle.row_units(rows, QUASI, FACTS, "who"), privacy.get("knows", 1), 4)
    assert found["k"] >= 4 and len(rows) == frame.height
    assert made.summary.overall_risk == pytest.approx(0.27 * found["average_risk"])
    assert made.summary.method_figures["together"] == [["place", "cost"]]
    assert_alike(made.before, alone.before)
    assert_alike([each.to_dict() for each in made.after.known], [each.to_dict() for each in again.known])
    assert again.holds and made.summary.guarantee.checks == again.checks
    kept = oracle.information_kept(frame.to_dicts(), rows, "row", QUASI + FACTS)
    assert made.summary.information_kept == pytest.approx(kept) and kept > 0.9 * alone.summary.information_kept


@on_spark
def test_linked_rows_are_released_and_checked_as_on_one_machine(tmp_path):
    (key := tmp_path / "key.txt").write_text("v2-" + "7" * 64)
    frame = cohort(4, "blanks", 600).with_columns(who=pl.Series(["id", " ID"] * 300) + pl.col("who"))
    privacy = {"key_file": str(key), "allow_linked_rows": True, "max_suppression": 0.05}
    data, spec = saved(frame, tmp_path), spec_of(privacy, "lattice", columns=PSEUDONYM)
    made, alone = (cohortveil.release(data, spec, tmp_path / name, engine=name) for name in ("spark", "local"))
    assert made.data.sort("row").equals(alone.data.sort("row")) and made.summary.linked
    assert_alike(*(replace(each.summary, sha256="") for each in (made, alone)))
    for name in ("private/key.txt", "share/dictionary.md"):
        assert (tmp_path / "spark" / name).read_text("utf-8") == (tmp_path / "local" / name).read_text("utf-8")


@on_spark
def test_a_linked_person_is_seen_whole_across_parts(oracle, tmp_path, known_in_parts):
    frame = cohort(5, rows=2500).with_columns(age=pl.col("age").cast(int) // 30)
    spec = spec_of({}, columns=PSEUDONYM)
    spec["roles"] |= {"identifier": ["row"], "keep": []}
    with pytest.raises(cohortveil.BadInput, match="does not measure whole patients"):
        cohortveil.assess(saved(frame.head(300), tmp_path), spec, engine="spark")
    spec["privacy"]["allow_linked_rows"] = True
    found = cohortveil.assess(saved(frame, tmp_path), spec, engine="spark")
    known_in_parts()
    assert_alike(found, cohortveil.assess(frame, spec))
    units = oracle.history_units({"data": (frame.to_dicts(), QUASI, [*FACTS, "flag"])}, "who")
    assert found.known[1].to_dict() == pytest.approx(oracle.known(units, 1, 4) | {"estimate": False})


@on_spark
def test_verify_finds_a_narrow_crowd_and_linked_rows(tmp_path, in_parts):
    frame, out = cohort(6, rows=2500).with_columns(who=pl.int_range(2500).shuffle(0) + 10**6), tmp_path / "out"
    data = cohortveil.release(frame, spec_of({"l": 2}, columns=PSEUDONYM), out, report=False).data
    data[0, "place"], data[1, "who"], data[2, "who"] = "z", data[3, "who"], ""
    data.write_csv(out / "share/data.csv", quote_style="necessary")
    found = cohortveil.verify(out, engine="spark")
    assert not found.holds and not cohortveil.verify(out).holds  # One machine now measures whole patients.
    failed = {each.rule for each in found.checks if not each.holds}
    assert failed == {"knows", "l in crowds", "allow_linked_rows", "unlinked rows"}


def test_a_part_of_a_file_knows_that_its_secret_is_no_flag():
    roles = {"quasi": ["age"], "facts": ["ward"], "sensitive": ["stage"]}
    plan = Plan.of(cohortveil.Spec.from_dict({"roles": roles, "columns": {"stage": {"type": "number"}}})).first
    rows = pl.DataFrame({"ward": ["a", "a", "b", "b"], "stage": ["0", "0", "0", "1"]})
    part = Cells.of(rows), plan, pl.Series([0] * 4), pl.Series(range(4)), {}.get
    assert crowds.measure(*part).homogeneous == 0
    assert crowds.measure(*part, {"stage": pl.Series(["0", "1", "2"])}).homogeneous == 2


def test_a_key_whose_pseudonyms_depend_on_spelling_is_refused(tmp_path):
    (key := tmp_path / "key.txt").write_text("7" * 64)
    spec = spec_of({"key_file": str(key)}, columns=PSEUDONYM)
    with pytest.raises(cohortveil.BadInput, match=r"privacy\.key_file: .* not supported on Spark"):
        cohortveil.release(saved(cohort(0), tmp_path), spec, tmp_path / "out", engine="spark")
