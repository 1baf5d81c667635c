"""On a local Spark with two workers, beside one machine and the oracle."""

import datetime
import json
import os
import signal
import subprocess
import sys

import polars as pl
import pytest

import cohortveil

from helpers.on_spark import on_spark, slow
from helpers.support import QUASI, coded_folders, cohort, cohort_spec, figures_of, read_rows, skewed
from reference import SPECS

SPEC = 'roles.quasi = ["age"]\nroles.keep = ["*"]\nprivacy.k = 2\n'


def folder_of(frame, path, files=3):
    path.mkdir()
    for at, part in enumerate(frame.iter_slices(-(-frame.height // files))):
        part.write_parquet(path / f"part-{at}.parquet")
    return path


def released(out, frame):
    """The written rows, each with its person by the kept row number; and they are the rows that private/ lists."""
    rows, who = read_rows(out / "share/data.csv"), dict(zip(frame["row"], frame["who"], strict=True))
    listed = {row["released_row"]: row["input_row"] for row in read_rows(out / "private/rows.csv")}
    assert [int(listed[str(at)]) - 1 for at in range(1, len(rows) + 1)] == [int(row["row"]) for row in rows]
    return [row | {"who": who[row["row"]]} for row in rows]


@on_spark
def test_diabetes_is_assessed_exactly_and_released_within_five_percent(public, oracle, tmp_path):
    frame = pl.read_csv(public("diabetes130/diabetic_data.csv.gz"), infer_schema=False)
    frame = frame.with_row_index("row").with_columns(age=pl.col("age").str.extract(r"(\d+)"), who="patient_nbr")
    frame, spec = frame.drop("patient_nbr").cast(pl.String), cohortveil.Spec.load(SPECS / "diabetes.toml")
    roles = spec.roles.model_dump() | {"person": "who", "keep": ["row", "*"]}
    quasi = list(spec.roles.quasi)
    spec = {"roles": roles, "privacy": {"k": 11, "l": 2}, "method": {"categories": "mode"}}  # The oracle scores no *.
    made = cohortveil.release(folder_of(frame, tmp_path / "in"), spec, tmp_path / "out", engine="spark")
    alone, rows = cohortveil.anonymize(frame, spec), released(tmp_path / "out", frame)
    recorded = json.loads((tmp_path / "out/evidence/manifest.json").read_text("utf-8"))["input_sha256"]
    assert recorded == cohortveil.read(tmp_path / "in", spec).origin.sha256
    assert made.before == alone.before and made.summary.method_figures["parts"] > 1
    found = oracle.assess(rows, quasi, ["readmitted"], "who")
    assert found["k"] >= 11 and found["l"] >= 2 and found["rows"] == frame.height
    assert figures_of(found) == pytest.approx(figures_of({key: made.after.to_dict()[key] for key in found}))
    numbers = [name for name in quasi if name not in ("gender", "race")]
    assert oracle.loss(
        frame.select("row", *quasi).to_dicts(), rows, "row", numbers, ["gender", "race"]
    ) == pytest.approx(made.loss)
    assert made.loss <= 1.05 * alone.loss and cohortveil.verify(tmp_path / "out").holds


@on_spark
def test_a_typed_spark_frame_is_assessed_exactly(spark, in_parts):
    frame = cohort(0, "blanks", 5000).with_columns(
        pl.col("age", "dose", "cost").cast(float, strict=False),
        who=pl.when(pl.col("flag") == "1").then(" Id" + pl.col("who")).otherwise("id" + pl.col("who")),
        row=pl.col("row").cast(int) // 2,
        seen=pl.lit(datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)) + pl.duration(days=pl.int_range(5000) % 400),
    )
    frame = pl.concat([frame, frame.head(3)]).rename({"place": "Ward.`name`"})
    spec = cohort_spec({}, ("dx", "flag", "cost"))
    spec["roles"]["quasi"] = ["AGE", "dose", "sex", "Ward.`name`", "seen"]
    found = cohortveil.assess(spark.createDataFrame(frame.to_arrow()).repartition(3), spec)
    assert found == cohortveil.assess(frame, spec) and len(found.notes) == 4


@on_spark
@pytest.mark.parametrize(
    ("method", "privacy"),
    [("mondrian", {"l": 2}), ("lattice", {"max_suppression": 0.05}), ("cluster", {"t": 0.3, "max_average_risk": 0.1})],
)
def test_each_method_counts_people_across_parts(method, privacy, oracle, tmp_path, in_parts):
    frame = cohort(2, "blanks", 5000).with_columns(
        remark=pl.Series(["=1+1", 'a "b"\nc,', "", "plain"] * 1250), place=pl.Series(list("edcba") * 1000)
    )
    spec, out = cohort_spec(privacy, name=method), tmp_path / "out"
    spec["roles"]["keep"] = ["remark", "*"]
    made = cohortveil.release(folder_of(frame, tmp_path / "in"), spec, out, engine="spark", report=False)
    alone, rows = cohortveil.anonymize(frame, spec), released(out, frame)
    found = oracle.assess(rows, QUASI, ["dx"], "who")
    assert figures_of(found) == pytest.approx(figures_of({key: made.after.to_dict()[key] for key in found}))
    assert found["k"] >= 4 and found["l"] >= privacy.get("l", 1) and found["t"] <= privacy.get("t", 1) + 1e-9
    assert made.loss <= 1.05 * alone.loss and made.data.height == len(rows)
    assert {row["remark"] for row in rows} == {"'=1+1", 'a "b"\nc,', "", "plain"}
    assert figures_of(cohortveil.verify(out, engine="spark")) == pytest.approx(figures_of(cohortveil.verify(out)))
    if method == "lattice":
        ours, theirs = (figures_of(each.to_dict() | {"sha256": None}) for each in (made, alone))
        assert made.suppressed_rows and ours == pytest.approx(theirs)


@on_spark
@pytest.mark.parametrize("shape", ["class", "person"])
def test_skew_does_not_break_it(shape, oracle, tmp_path):
    frame, spec = skewed(shape, 200_000).drop("cost", "flag"), cohort_spec({"k": 11, "l": 2})
    made = cohortveil.release(folder_of(frame, tmp_path / "in"), spec, tmp_path / "out", engine="spark", report=False)
    alone, found = (
        cohortveil.anonymize(frame, spec),
        oracle.assess(released(tmp_path / "out", frame), QUASI, ["dx"], "who"),
    )
    assert made.before == alone.before and made.loss <= 1.05 * alone.loss
    assert found["rows"] == 200_000 and found["k"] == made.after.k >= 11 and found["l"] >= 2


def dying(monkeypatch, names, attempts, log):
    """Kills the worker when one of these functions has done its work, files included, so many times for each task."""
    from pyspark import TaskContext

    from cohortveil.spark import tasks

    mapped = tasks._mapped

    def sabotaged(frame, work, *rest):
        name = getattr(work, "func", work).__name__

        def killed(rows):
            found = work(rows)
            if TaskContext.get().attemptNumber() < attempts:
                with log.open("a") as file:
                    file.write(f"{name}\n")
                os.kill(os.getpid(), signal.SIGKILL)
            return found

        return mapped(frame, killed if name in names else work, *rest)

    monkeypatch.setattr(tasks, "_mapped", sabotaged)


@on_spark
def test_killed_tasks_are_retried_and_no_row_is_lost_or_doubled(tmp_path, in_parts, monkeypatch):
    frame, names = cohort(0, rows=3000), {"_settle", "shuffle", "join"}
    dying(monkeypatch, names, 1, tmp_path / "log")
    made = cohortveil.release(folder_of(frame, tmp_path / "in"), cohort_spec({}), tmp_path / "out", engine="spark")
    order = [int(row["row"]) for row in released(tmp_path / "out", frame)]
    assert set((tmp_path / "log").read_text("utf-8").split()) == names and made.after.k >= 4
    assert (
        sorted(order) == list(range(3000))
        and abs(pl.select(pl.corr(pl.Series(order), pl.int_range(3000))).item()) < 0.1
    )
    (tmp_path / "out/share/data.csv").write_text("age\n1\n")
    with pytest.raises(cohortveil.RuleNotMet, match="has changed"):
        len(made.data)


@on_spark
def test_a_failed_job_leaves_no_release(tmp_path, monkeypatch):
    dying(monkeypatch, {"shuffle"}, 99, tmp_path / "log")
    with pytest.raises(cohortveil.CohortveilError, match="Spark could not finish"):
        cohortveil.release(folder_of(cohort(0), tmp_path / "in"), cohort_spec({}), tmp_path / "out", engine="spark")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "log"]


@on_spark
def test_verify_counts_one_person_once_and_notices_a_changed_row_map(tmp_path, in_parts):
    cohortveil.release(cohort(0, rows=3000), cohort_spec({}), out := tmp_path / "out", report=False)
    listed = pl.read_csv(out / "private/rows.csv")
    listed.with_columns(person=pl.col("person") % 3).write_csv(out / "private/rows.csv")
    found = cohortveil.verify(out, engine="spark")
    assert not found.holds and found.k == cohortveil.verify(out).k <= 3
    listed.with_columns(released_row=pl.col("released_row").replace(2, 1)).write_csv(out / "private/rows.csv")
    assert "not the ones that were released" in cohortveil.verify(out, engine="spark").problems[-1]


@on_spark
def test_a_folder_name_is_a_cell_as_it_is_written(tmp_path):
    data, spec = coded_folders(tmp_path / "mrn=77/in"), {"roles": {"quasi": ["icd"], "keep": ["age"]}}
    found = cohortveil.assess(data, spec, engine="spark")
    assert found == cohortveil.assess(data, spec) and found.classes == 5


@on_spark
def test_parquet_is_spelt_as_on_one_machine(tmp_path):
    day = pl.datetime(2020, 1, 1, time_unit="ns", time_zone="Europe/Berlin")
    frame = cohort(0).with_columns(day=day, at=pl.time(9, 30), X=1.0, x=pl.lit(None), who="Id" + pl.col("who"))
    frame.write_parquet(data := tmp_path / "2020-01-01T10:30.parquet")
    spec = cohort_spec({})
    spec["roles"]["keep"] = ["day", "*"]
    made = cohortveil.release(data, spec, tmp_path / "spark", engine="spark", report=False)
    alone = cohortveil.release(data, spec, tmp_path / "local", report=False)
    assert made.data.sort("row").equals(alone.data.sort("row")) and made.data["day"][0] == "2020-01-01"
    assert [row["person"] for row in read_rows(tmp_path / "spark/private/rows.csv")] == frame["who"].to_list()


@on_spark
def test_a_frame_that_cannot_be_computed_shows_no_cell(spark, capfd):
    frame = spark.createDataFrame([("1",), ("CANARY",)], ["x"])
    with pytest.raises(cohortveil.BadInput, match="could not compute") as error:
        cohortveil.assess(frame.withColumn("x", frame["x"].cast("int")), {"roles": {"quasi": ["x"]}})
    assert "CANARY" not in str(error.value) + capfd.readouterr().err


@on_spark
def test_bad_input_is_placed_as_on_one_machine_and_never_quoted(tmp_path):
    frame = cohort(0)
    frame[70, "age"] = "CANARY"
    messages, data = set(), folder_of(frame, tmp_path / "in [1] %20")
    for engine in ("local", "spark"):
        with pytest.raises(cohortveil.BadInput, match='row 71, column "age"') as error:
            cohortveil.assess(data, cohort_spec({}), engine=engine)
        messages.add(str(error.value))
    assert len(messages) == 1 and "CANARY" not in messages.pop()


@slow[0]
@slow[1]
def test_the_command_starts_its_own_spark_and_prints_only_json(spark, tmp_path):
    folder_of(cohort(0), tmp_path / "in")
    (tmp_path / "spec.toml").write_text(SPEC)
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "cohortveil", "assess", "in", "--spec", "spec.toml", "--engine", "spark", "--json"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, check=True, env=os.environ | {"TMPDIR": str(scratch)}
    )
    assert json.loads(done.stdout) == cohortveil.assess(tmp_path / "in", tmp_path / "spec.toml").to_dict()
    assert not list(scratch.glob("cohortveil-*"))


def test_a_missing_java_is_a_clear_error(cli, tmp_path, monkeypatch):
    folder_of(cohort(0), tmp_path / "in")
    (tmp_path / "spec.toml").write_text(SPEC)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    found = cli("release", "in", "--spec", "spec.toml", "--out", "out", "--engine", "spark")
    assert found.status == 2 and "needs Java" in found.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("more", "key"),
    [
        ('method.name = "mdav"', "method.name"),
        ("method.sample = 0.5", "method.sample"),
        ("privacy.nu = 0.5", "privacy.nu"),
        ('columns.who.action = "pool"', "columns.who.action"),
        ('columns.who.action = "code"', "columns.who.action"),
        ('privacy.max_overall_risk = 0.5\ncontext.setting = "public"', "privacy.max_overall_risk"),
        ('consent = { table = "c.csv", purpose = "research" }', "consent"),
        ("input.drop_duplicates = true", "input.drop_duplicates"),
    ],
)
def test_what_spark_would_not_do_is_refused_by_its_key(release, more, key):
    found = release(cohort(0).write_csv(), SPEC + more, "--engine", "spark")
    assert found.status == 2 and f"{key}: is not supported on Spark" in found.err
