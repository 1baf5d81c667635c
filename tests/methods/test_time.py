import tomllib
from collections import Counter, defaultdict
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.cohort.partial_dates import read_spans

from helpers.cohorts import hospital, list_events, read_day, read_release, require_parents, write_spec
from helpers.support import read_rows
from reference import workloads

REACH = 100


def visits(rows=400, **more):
    """One visit each, three days apart."""
    days = [date(2018, 1, 1) + timedelta(3 * n) for n in range(rows)]
    cells = {"id": [f"p{n}" for n in range(rows)], "sex": ["F", "M"] * (rows // 2), "n": range(rows), "seen": days}
    return pl.DataFrame(cells | {name: [make(n, day) for n, day in enumerate(days)] for name, make in more.items()})


def release(frame, action="shift", unmoved=(), roles=None, **sections):
    dates = [name for name in frame.columns if name not in ("id", "sex", "n", *unmoved)]
    columns = {name: {"action": action} for name in dates} | {"n": {"contains": "nothing-identifying"}}
    spec = {
        "roles": {"person": "id", "quasi": ["sex"], "keep": ["n", *dates, *unmoved]} | (roles or {}),
        "columns": columns | sections.pop("columns", {}),
        "privacy": {"k": 2, "max_shift_days": REACH},
    }
    found = cohortveil.anonymize(frame.cast(pl.String), spec | sections)
    return found, sorted(found.data.to_dicts(), key=lambda row: int(row["n"]))


def shift_of(row):
    return read_day(row["seen"]) - date(2018, 1, 1).toordinal() - 3 * int(row["n"])


def test_shifts_are_forward_and_every_released_date_fits_them_all():
    found, rows = release(frame := visits(1000))
    first, last = frame["seen"][0].toordinal(), frame["seen"][-1].toordinal()
    assert len(set(range(1, REACH + 1)) ^ {shift_of(row) for row in rows}) < 3
    assert all(1 <= shift_of(row) <= REACH for row in rows)
    assert all(first + REACH <= read_day(row["seen"]) <= last for row in rows)
    assert len(rows) == 1000 - found.summary.removed_rows == pytest.approx(1000 - REACH / 3, abs=20)
    assert (found.suppressed_rows, found.summary.unsampled_rows) == (0, 0)


def test_the_spec_may_give_the_extracts_ends():
    _, rows = release(visits(), time={"start": date(2017, 1, 1), "end": date(2020, 12, 31)})
    assert rows[0]["n"] == "0"
    assert max(row["seen"] for row in rows) <= "2020-12-31"


def test_a_slip_of_the_pen_does_not_move_the_extracts_ends():
    frame = visits().with_columns(visits()["seen"].scatter([7, 9], [date(1918, 1, 22), date(2081, 1, 28)]))
    days = [read_day(row["seen"]) for row in release(frame)[1]]
    assert date(2018, 1, 1).toordinal() + REACH <= min(days) < max(days) <= visits()["seen"][-1].toordinal()


def test_later_deaths_do_not_uncover_the_last_visits():
    rows = release(visits(died=lambda n, day: day + timedelta(900)))[1]
    assert max(row["seen"] for row in rows) <= str(visits()["seen"][-1]) < max(row["died"] for row in rows)


def test_losing_over_a_quarter_stops_the_release():
    with pytest.raises(BadInput, match=r'action = "days".*smaller max_shift_days'):
        release(visits(60))


@pytest.mark.parametrize("action", ["shift", "days"])
@pytest.mark.parametrize("never", ["2099-12-31", "9999-12-31", "1900-01-01", "0000-00-00", "1930-05-05", "2010-01-01"])
def test_a_placeholder_becomes_a_blank(action, never):
    rows = release(visits(ended=lambda n, day: str(day + timedelta(2)) if n % 3 else never), action)[1]
    assert {row["ended"] for row in rows if int(row["n"]) % 3 == 0} == {""}
    assert {read_day(row["ended"]) - read_day(row["seen"]) for row in rows if row["ended"]} == {2}


@pytest.mark.parametrize(
    ("cell", "first", "days"),
    [
        *(
            (cell, "2020-02-01", 29)
            for cell in ("2020-02", "2020/2", "02/2020", "Feb 2020", "UN-FEB-2020", "2020-02-UN")
        ),
        *((cell, "2019-01-01", 365) for cell in ("2019", "2019-UN-UN", "2019-00-00", "2019---15", "UNK-UNK-2019")),
        *((cell, None, None) for cell in ("2020-02-03", "20200203", "3 Feb 2020", "04NOV2023", "1/2/2020", "")),
    ],
)
def test_partial_dates_are_read_in_their_usual_spellings(cell, first, days):
    since = first and (date.fromisoformat(first) - date(1970, 1, 1)).days
    assert read_spans(pl.Series([cell])).row(0) == (since, days)


def test_a_partial_date_is_shifted_from_its_middle_and_keeps_its_precision():
    frame = visits(onset=lambda n, day: ["2016", "2016-03", "2016-03-09"][n % 3])
    middles = [date(2016, 7, 2), date(2016, 3, 16), date(2016, 3, 9)]
    for row in release(frame, columns={"seen": {"action": "shift"}}, time={"start": date(2018, 1, 1)})[1]:
        kind = int(row["n"]) % 3
        if row["seen"]:
            assert row["onset"] == str(middles[kind] + timedelta(shift_of(row)))[: (4, 7, 10)[kind]]


def test_days_to_months_do_not_give_the_anchors_day():
    rows = release(visits(ended=lambda n, day: f"{day + timedelta(90):%Y-%m}"), "days")[1]
    ends = [date(2018, 1, 1) + timedelta(3 * int(row["n"]) + int(row["ended"])) for row in rows]
    assert [f"{end:%Y-%m}" for end in ends] == visits(ended=lambda n, day: f"{day + timedelta(90):%Y-%m}")[
        "ended"
    ].to_list()
    assert len({end.day for end in ends}) > 25


@pytest.mark.parametrize("clock", [" 08:30", "T08:30:15.250Z", " 8:30 PM", " 00:00:00", "T23:10:00+01:00"])
def test_a_time_is_kept_as_it_was_spelt(clock):
    rows = release(visits(taken=lambda n, day: f"{day}{clock}"))[1]
    assert {row["taken"].removeprefix(row["seen"]) for row in rows} == {clock}


def test_summer_time_does_not_give_the_season():
    rows = release(visits(taken=lambda n, day: f"{day}T08:00:00+0{1 + (3 < day.month < 11)}:00"))[1]
    assert {row["taken"][10:] for row in rows} == {"T08:00:00"}


@pytest.mark.parametrize("action", ["shift", "days"])
@pytest.mark.parametrize(
    "make",
    [
        lambda n, day: day + timedelta(n % 5),
        lambda n, day: f"{day:%d.%m.%Y}" if n % 9 == 0 else "",
        lambda n, day: day.year,
        lambda n, day: f"{day:%B}",
        lambda n, day: f"{day:%a}",
        lambda n, day: f"{day:%j}",
        lambda n, day: f"{day:%G-W%V}",
        lambda n, day: f"FY{(day + timedelta(92)).year}",
        lambda n, day: str(day) if n % 20 == 0 else "Y",
    ],
)
def test_a_true_date_or_a_part_of_one_is_refused_beside_moved_ones(action, make):
    with pytest.raises(BadInput, match=r"columns\.other: .*true date"):
        release(visits(other=make), action, unmoved=["other"])


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"columns": {"ended": {"action": "days"}}}, "action"),
        ({"roles": {"facts": ["ended"], "keep": ["n", "seen"]}}, "columns.seen"),
        ({"time": {"anchor": "data.sen"}}, "time.anchor"),
    ],
)
def test_dates_that_are_not_treated_alike_are_refused(changes, key):
    with pytest.raises(BadInput, match=key):
        release(visits(ended=lambda n, day: day + timedelta(n % 5)), **changes)


def test_days_count_from_the_earliest_event_or_the_named_anchor():
    frame = visits(onset=lambda n, day: day - timedelta(n % 7), dob=lambda n, day: day - timedelta(9000 + n))
    rows = release(frame, "days")[1]
    assert [(int(r["onset"]), int(r["seen"]), int(r["dob"])) for r in rows] == [
        (0, n % 7, n % 7 - 9000 - n) for n in range(400)
    ]
    found, rows = release(frame, "days", time={"anchor": "data.seen"})
    assert [(int(row["onset"]), row["seen"]) for row in rows] == [(-(n % 7), "0") for n in range(400)]
    assert found.summary.time.singled_out == 400


@pytest.mark.parametrize("action", ["shift", "days"])
@pytest.mark.parametrize("role", ["keep", "facts"])
def test_no_event_precedes_a_birth_and_ages_stay_near(tmp_path, action, role):
    tables = hospital(1, 300)
    tables["data"] = tables["data"].filter(pl.col("id").is_in(tables["stays"]["id"].implode()))
    spec = write_spec(tmp_path, tables, role, action, quasi=("born",))
    cohortveil.release(tables["data"], spec, tmp_path / "out", report=False)
    released, errors = read_release(tmp_path / "out", spec), []
    events, born = list_events(released, tables), dict(tables["data"].select("row", "born").rows())
    for row in (row for row in released["data"] if events[row["id"]]):
        true, shown = min(events[row["id"]])
        assert read_day(row["born"]) <= shown
        errors.append(shown - read_day(row["born"]) - (true - read_day(born[row["row"]])))
    assert np.std(errors) < 0.4 * np.std([read_day(day) for day in born.values()])


def test_kept_intervals_are_exact_across_tables_and_the_verdict_counts_whom_one_singles_out(tmp_path):
    tables = {name: frame for name, frame in hospital(2, 300).items() if name != "labs"}
    spec = write_spec(tmp_path, tables, "keep")
    found = cohortveil.release(tables["data"], spec, tmp_path / "out", report=False)
    released = read_release(tmp_path / "out", spec)
    require_parents(released)
    events, holders = list_events(released, tables), defaultdict(set)
    classes = {row["id"]: (row["age"], row["sex"]) for row in released["data"]}
    for who, own in events.items():
        assert len({shown - true for true, shown in own}) == 1
        days = sorted(shown for _, shown in own)
        for known in [*(("since", day - days[0]) for day in days), *(("gap", gap) for gap in np.diff(days))]:
            holders[classes[who], known].add(who)
    for row in (row for row in released["stays"] if row["left"]):
        holders[classes[row["id"]], read_day(row["left"]) - read_day(row["admitted"])].add(row["id"])
    assert found.summary.time.singled_out == len({who for own in holders.values() if len(own) == 1 for who in own}) > 0
    assert "One interval" in found.guarantee.limits[0] + found.guarantee.limits[1]


def test_a_kept_length_of_stay_is_refused_beside_dates_that_are_facts():
    frame = visits(ended=lambda n, day: day + timedelta(n % 9), los=lambda n, day: n % 9)
    with pytest.raises(BadInput, match="exact length"):
        release(frame, "days", ["los"], {"facts": ["seen", "ended"], "keep": ["n", "los"]})


HISTORIES = """
roles = {identifier = ["row"], person = "patient_nbr", quasi = ["age", "gender", "race"]}
columns.patient_nbr.action = "pseudonymize"
privacy.k = 11
[tables.stays]
file = "stays.csv"
roles = {identifier = ["*_id"], facts = ["medical_specialty", "readmitted"], keep = ["row"]}
columns = {row.contains = "nothing-identifying", admitted.action = "shift", discharged.action = "shift"}
"""


@pytest.mark.slow
@pytest.mark.parametrize("role", ["keep", "facts"])
def test_the_histories_stays_lie_in_the_truncated_span(public, oracle, tmp_path, role):
    public(workloads.STAYS)
    workloads.histories(tmp_path)
    spec, true = tomllib.loads(HISTORIES), read_rows(tmp_path / "stays.csv")
    spec["tables"]["stays"]["file"] = str(tmp_path / "stays.csv")
    spec["tables"]["stays"]["roles"][role] += ["admitted", "discharged"]
    found = cohortveil.anonymize(tmp_path / "patients.csv", spec)
    stays, events = found.tables["stays"].to_dicts(), defaultdict(list)
    for row in stays:
        days = ((read_day(true[int(row["row"])][c]), read_day(row[c])) for c in ("admitted", "discharged"))
        events[row["patient_nbr"]] += [pair for pair in days if pair[1]]
    shown = [day for own in events.values() for _, day in own]
    assert min(read_day(row["admitted"]) for row in true) + 365 <= min(shown)
    assert max(shown) <= max(read_day(row["discharged"]) for row in true)
    assert all(a[1] <= b[1] for own in events.values() for a, b in combinations(sorted(own), 2))
    if role == "keep":
        assert Counter(len({day - was for was, day in own}) for own in events.values()).keys() == {1}
        return
    for row in stays:
        first, ends = (
            min(events[row["patient_nbr"]], default=(0, 0))[1],
            [read_day(row[c]) for c in ("admitted", "discharged")],
        )
        row |= {"start": str(ends[0] and ends[0] - first), "end": str(ends[1] and ends[1] - first)}
        row["length"] = str(None not in ends and ends[1] - ends[0])
    tables = {"p": (found.data.to_dicts(), ["age", "gender", "race"], []), "s": (stays, [], ["start", "end", "length"])}
    assert oracle.known(oracle.history_units(tables, "patient_nbr"), 1)["at_risk"] == 0


def test_nobody_is_given_her_class_s_day_of_death():
    frame = visits(died=lambda n, day: str(day + timedelta(n % 50)) if n % 37 else "")
    rows = release(frame, "days", roles={"quasi": ["sex", "died"], "keep": ["n", "seen"]}, privacy={"k": 15})[1]
    assert {row["died"] for row in rows if int(row["n"]) % 37 == 0} <= {"", "*"}


def test_every_date_of_every_table_fits_all_shifts(tmp_path):
    """The laboratory's file ends half a year early, the history runs up to the start, and some ends are planned."""
    tables = hospital(3, 600)
    tables["labs"] = tables["labs"].filter(pl.col("taken") < "2020-07-01")
    history = (
        tables["labs"]
        .head(300)
        .with_columns(
            taken=(pl.date(2014, 9, 1) + pl.duration(days=pl.int_range(300) % 120)).cast(str), stay=pl.lit("")
        )
    )
    tables["labs"] = pl.concat([tables["labs"], history]).with_columns(row=pl.int_range(pl.len()).cast(str))
    tables["stays"] = tables["stays"].with_columns(
        tables["stays"]["left"].scatter(range(0, 400, 20), [f"2090-01-{n + 1:02}" for n in range(20)])
    )
    found = cohortveil.anonymize(tables["data"], write_spec(tmp_path, tables, "keep"))
    start, taken = date.fromisoformat(found.summary.time.start), found.tables["labs"]["taken"]
    assert found.summary.time.end < "2021-02"
    assert taken.min() < str(start) < taken.max() < "2020-07-01"
    assert not taken.is_between(pl.lit(str(start)), pl.lit(str(start + timedelta(89)))).any()


def test_no_event_precedes_a_year_of_birth(tmp_path):
    tables = {name: frame for name, frame in hospital(4, 300).items() if name in ("data", "stays")}
    tables["data"] = tables["data"].with_columns(year_of_birth=pl.col("born").str.head(4))
    found = cohortveil.anonymize(tables["data"], write_spec(tmp_path, tables, "keep", quasi=("year_of_birth",), k=25))
    joined = found.tables["stays"].join(found.data, on="id")
    assert (joined["year_of_birth"] <= joined["admitted"].str.head(4)).all()


def test_a_birth_by_any_name_is_no_anchor():
    frame = visits(geboorte=lambda n, day: day - timedelta(9000 + 7 * n)).rename({"geboorte": "b"})
    rows = release(frame, "days", roles={"quasi": ["sex", "b"], "keep": ["n", "seen"]})[1]
    assert {row["seen"] for row in rows} == {"0"}
