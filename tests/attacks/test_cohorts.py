"""Attacks on whole patients: in linked tables, or in one table with a pseudonym."""

import datetime
import shutil
from pathlib import Path

import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.attacks import findings
from cohortveil.attacks.facts import facts, intervals
from cohortveil.attacks.sequences import sequences
from cohortveil.attacks.staging import stage
from cohortveil.releases.opened import open_release
from cohortveil.releases.original import read_original

from helpers.histories import DATES, K, best_guesses, histories_spec, read_histories, write_histories
from helpers.support import ROOT, read_rows


@pytest.fixture(autouse=True)
def histories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_histories()


def release(spec, data="patients.csv", out="out", **options):
    return cohortveil.release(data, spec, out, force=True, seed=1, report=False, **options)


def staged(spec, data="patients.csv"):
    release(spec, data)
    opened = open_release("out")
    return stage(opened, read_original(data, opened), None, (), 2000, 1)


def attack(data="patients.csv", **options):
    return cohortveil.attack("out", data, **{"seed": 1, "report": False} | options)


def named(found):
    return {(each.name, each.table): each for each in found.attacks}


def codes_of(table="diagnoses"):
    rows = read_histories("out", table)
    return lambda who: [*(row["code"] for row in rows[who]), (len(rows[who]) - 1).bit_length() if rows[who] else "none"]


def days_of():
    stays = read_histories("out", "stays")

    def read(cell):
        return int(cell) if cell.isdigit() else datetime.date.fromisoformat(cell).toordinal() if cell else None

    def list_days(who):
        rows = [[read(row[name]) for name in DATES] for row in stays[who]]
        anchor = min(start for start, _ in rows)
        for start, end in rows:
            yield "admitted", start - anchor
            yield from (
                [("discharged", None)] if end is None else [("discharged", end - anchor), ("length", end - start)]
            )

    return list_days


def test_kept_codes_under_a_waiver_find_as_many_patients_as_brute_force_does():
    found = facts(*staged(histories_spec(codes="keep")).scenarios.values())
    assert (found.targets, found.successes) == (160, pytest.approx(best_guesses("out", codes_of())))
    assert (found.interval[0] > 1 / K, found.leaks, found.beyond_rule) == (True, True, True)


@pytest.mark.parametrize("knows", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_codes_as_facts_hold_her_to_the_promised_rate(knows):
    found = facts(*staged(histories_spec(knows=knows)).scenarios.values())
    most = best_guesses("out", codes_of(), knows) / 160
    assert most / 2 < found.figures["by_labels_alone"] <= most + 1e-9 <= 1 / K
    assert (found.allowed, found.leaks, found.beyond_rule, found.figures["facts"]) == (1 / K, False, False, knows)
    assert "diagnoses.code" in found.figures["most_telling"]


@pytest.mark.slow
def test_one_table_with_a_pseudonym_is_attacked_by_all_of_a_patients_rows():
    pl.read_csv("diagnoses.csv").join(pl.read_csv("patients.csv"), on="who").write_csv("flat.csv")
    spec = histories_spec() | {"tables": {}}
    spec["roles"]["facts"] = ["code"]
    scenario = staged(spec, "flat.csv").scenario
    found, history = facts(scenario), sequences(scenario)
    most = best_guesses("out", codes_of("data")) / found.targets
    assert most / 2 < found.figures["by_labels_alone"] <= most + 1e-9 <= 1 / K
    assert "(number of rows)" in found.figures["most_telling"]
    assert (history.allowed, history.leaks, found.leaks) == (1 / K, False, False)


@pytest.mark.slow
def test_a_test_and_its_result_are_known_together():
    rows = [(f"CANARY0x{n}", "ab"[n // 10 % 2], "xy"[n // 20 % 2]) for n in range(160)]
    pl.DataFrame(rows, ["who", "code", "result"], orient="row").write_csv("diagnoses.csv")
    spec = histories_spec()
    spec["tables"]["diagnoses"] |= {
        "roles": {"facts": ["code", "result"]},
        "columns": {"result": {"goes_with": "code"}},
    }
    found, rows = facts(*staged(spec).scenarios.values()), read_histories("out", "diagnoses")
    assert found.successes == pytest.approx(best_guesses("out", lambda who: [tuple(rows[who][0].values())[1:]]))


@pytest.mark.parametrize("action", ["shift", pytest.param("days", marks=pytest.mark.slow)])
def test_exact_intervals_give_patients_away(action):
    scenarios = staged(histories_spec(dates="keep", action=action)).scenarios.values()
    found, history = intervals(*scenarios), sequences(*scenarios)
    assert found.successes == pytest.approx(best_guesses("out", days_of()), abs=1)  # A blanked end has no length.
    assert (found.interval[0] > 0.4, found.leaks, found.beyond_rule) == (True, True, True)
    assert (history.successes, history.leaks) == (history.targets, True)
    assert history.targets == sum(len(rows) > 1 for rows in read_histories("out", "stays").values())


@pytest.mark.parametrize("action", ["shift", pytest.param("days", marks=pytest.mark.slow)])
def test_dates_as_facts_hold_one_interval_to_the_promised_rate(action):
    scenarios = staged(histories_spec(dates="facts", action=action)).scenarios.values()
    for found in (intervals(*scenarios), facts(*scenarios)):
        assert 0.02 < found.figures["by_labels_alone"] <= 1 / K
        assert (found.allowed, found.leaks, found.beyond_rule) == (1 / K, False, False)
    assert sequences(*scenarios).beyond_rule


@pytest.mark.slow
def test_the_calendar_tells_apart_histories_that_a_forward_shift_cannot_confuse():
    """All have the same intervals, so only the 100 days after her first stay tell her from the others."""
    start = datetime.date(2010, 1, 1)
    firsts = {f"CANARY0x{n}": start + datetime.timedelta(15 * n) for n in range(160)}
    rows = [
        (who, *(f"{day + datetime.timedelta(d + n)}T08:30Z" for n in (0, 2)))
        for who, day in firsts.items()
        for d in (0, 9)
    ]
    pl.DataFrame(rows, ["who", *DATES], orient="row").write_csv("stays.csv")
    pl.read_csv("patients.csv").with_columns(sex=pl.lit("F"), area=pl.lit("east")).write_csv("patients.csv")
    spec = histories_spec(codes="keep", dates="keep")
    scenarios = staged(spec).scenarios

    shown = {
        who: datetime.date.fromisoformat(min(row["admitted"] for row in own)[:10])
        for who, own in read_histories("out", "stays").items()
        if len(own) == 2 and all(row["discharged"] for row in own)
    }
    data = read_rows("out/share/data.csv")
    true = [
        firsts[r["person"]]
        for r in read_rows("out/private/rows.csv")
        if data[int(r["released_row"]) - 1]["who"] in shown
    ]
    expected = sum(1 / sum(1 <= (day - first).days <= 100 for day in shown.values()) for first in true)
    found = sequences(*scenarios.values())
    assert expected - 1e-6 <= found.successes <= expected + found.targets - len(shown) + 1e-6
    assert not scenarios["stays"].traits["stays.admitted"].unread


def test_a_stored_shift_may_have_gone_either_way():
    opened = open_release(shutil.copytree(ROOT / "tests/stored/v1/plain", "plain"))
    scenario = stage(opened, read_original(ROOT / "tests/stored/v1/patients.csv", opened), None, (), 2000, 1).scenario
    assert (scenario.shifts, "seen" in scenario.true) == ((-365, 365), True)


def test_a_stored_release_of_linked_tables_finds_its_tables_beside_the_first():
    shutil.copytree(ROOT / "tests/stored/v1/linked", "out")
    found = named(attack(ROOT / "tests/stored/v1/patients.csv", report=True))
    assert (found["linkage", "data"].leaks, found["linkage", "stays"].beyond_rule) == (False, True)
    assert found["sequences", None].leaks
    assert cohortveil.verify("out").problems == ()


def test_the_command_names_each_table_and_reruns_the_method_on_whole_patients(cli):
    release(histories_spec(codes="sensitive", dates="keep"))
    Path("key.txt").unlink()
    result = cli("attack", "out", "--original", "patients.csv", "--json", "--seed", 1)
    found = {(each["name"], each["table"]): each for each in result.json["attacks"]}
    assert (result.status, found["membership_kept", "stays"]["rerun"], result.json["notes"]) == (0, True, [])
    assert found["linkage_kept", "stays"]["leaks"]
    assert found["inference", "diagnoses"]["secret"] == "diagnoses.code"
    page = Path("out/evidence/attacks.html").read_text("utf-8")
    assert ("(in stays.csv)" in page, "CANARY" in page + result.out) == (True, False)
    assert cli("verify", "out").status == 0


@pytest.mark.slow
def test_a_rerun_splits_people_with_all_their_rows():
    on = staged(histories_spec(dates="keep"))
    inside = on.scenario.people.rng("test").random(on.scenario.people.table.people) < 0.5
    halves = [set(), set()]
    for name, own in on.anonymize(inside).items():
        for half, rows in zip(halves, (own.members, own.outsiders), strict=True):
            half |= set(on.cells[name]["who"].gather(rows))
        everyone = pl.read_csv("patients.csv" if name == "data" else f"{name}.csv")["who"]
        assert len(own.members) + len(own.outsiders) == everyone.is_in(on.cells["data"]["who"].implode()).sum()
    assert not halves[0] & halves[1]


@pytest.mark.slow
def test_patients_whom_truncation_removed_are_no_control():
    assert release(histories_spec(dates="keep") | {"method": {"sample": 0.4}}).summary.removed_people
    assert not read_original("patients.csv", open_release("out")).unsampled["data"].height


@pytest.mark.slow
def test_a_control_has_its_other_tables_beside_it():
    release(histories_spec(codes="keep", dates="keep", action="days"))
    write_histories("others", seed=1)
    found = named(attack(control="others/patients.csv"))["membership_kept", "stays"]
    assert (found.rerun, found.leaks, found.control_targets) == (False, True, 160)
    shutil.copy("others/patients.csv", "control.csv")
    with pytest.raises(BadInput, match="has no row of anyone in control"):
        attack(control="control.csv")
    Path("others/stays.csv").unlink()
    with pytest.raises(BadInput, match='has no table "stays" beside it'):
        attack(control="others/patients.csv")


@pytest.mark.slow
def test_people_whom_a_sample_left_out_are_the_control_in_every_table():
    release(histories_spec(codes="keep", dates="keep", action="days") | {"method": {"sample": 0.4}})
    found = named(attack())["membership_kept", "stays"]
    assert (found.rerun, found.leaks, "random sample" in found.control_is) == (False, True, True)


@pytest.mark.slow
def test_a_table_with_no_released_row_is_said_not_to_be_attacked():
    pl.read_csv("diagnoses.csv").head(2).write_csv("diagnoses.csv")
    release(histories_spec(dates="keep", action="days"), register="register.json")
    assert not read_rows("out/share/diagnoses.csv")
    found = attack(register="register.json")
    assert "Tables with no released row were not attacked: diagnoses.csv." in findings.not_measured(found)
    assert named(found)["sequences", None].leaks


def test_a_linked_table_that_changed_or_went_is_refused(cli):
    release(histories_spec())
    with Path("diagnoses.csv").open("a") as file:
        file.write("CANARY0x1,CANARY\n")
    changed = cli("attack", "out", "--original", "patients.csv")
    Path("diagnoses.csv").unlink()
    gone = cli("attack", "out", "--original", "patients.csv")
    for result, words in ((changed, "diagnoses.csv: has another SHA-256"), (gone, "diagnoses.csv: is not there")):
        assert (result.status, words in result.err, "CANARY" in result.err) == (2, True, False)
        assert "beside the first table" in result.err
    with pytest.raises(BadInput, match="infer takes one table"):
        cohortveil.infer("out", "patients.csv")


@pytest.mark.slow
def test_the_register_joins_two_releases_by_a_linked_table():
    pl.read_csv("diagnoses.csv").with_row_index("cost").write_csv("diagnoses.csv")
    spec = histories_spec(codes="keep")
    spec["tables"]["diagnoses"] |= {"roles": {"keep": ["code", "cost"]}}
    release(spec, out="first", register="register.json")
    made = release(spec, register="register.json")
    assert "shares 160 people" in made.guarantee.limits[0]
    assert "(in diagnoses.csv): LEAK" in made.guarantee.limits[0]
    joined = named(attack(register="register.json"))["join", "diagnoses"]
    assert joined.successes == joined.targets == pl.read_csv("diagnoses.csv")["who"].n_unique()


@pytest.mark.slow
def test_the_register_finds_a_linked_table_that_was_released_alone():
    flat = pl.read_csv("diagnoses.csv").with_row_index("cost").join(pl.read_csv("patients.csv"), on="who")
    flat.write_csv("diagnoses.csv")
    alone = {"roles": {"identifier": ["*"], "quasi": ["sex"], "keep": ["cost"]}, "privacy": {"k": K}}
    spec = histories_spec(codes="keep")
    spec["tables"]["diagnoses"] |= {"roles": {"identifier": ["*"], "keep": ["cost"]}}
    release(alone, "diagnoses.csv", "first", register="register.json")
    for made in (
        release(spec, register="register.json"),
        release(alone, "diagnoses.csv", "last", register="register.json"),
    ):
        assert f"shares {flat.height} distinct input rows" in made.guarantee.limits[0]
    assert all("LEAK" in limit for limit in made.guarantee.limits[:2])


@pytest.mark.slow
def test_one_series_shares_its_pseudonyms_on_purpose():
    release(histories_spec(), out="first", register="register.json")
    refresh = release(histories_spec(), after="first", register="register.json").summary
    assert ("one series" in refresh.guarantee.limits[0], refresh.leaks_with_earlier) == (True, False)


@pytest.mark.slow
def test_a_series_is_attacked_together_and_a_release_that_only_has_its_key_is_not_of_it():
    for folder, after in (("first", None), ("second", "first"), ("out", "second")):
        write_histories(people={"first": 100, "second": 130, "out": 160}[folder])
        release(histories_spec(), out=folder, after=after, register="register.json")
    found = attack(register="register.json")
    assert [(each.figures["series"], each.successes) for each in found.attacks if each.name == "join"] == [
        (True, 0)
    ] * 4
    assert not named(found)["facts", None].leaks
    shutil.copy("first/private/key.txt", "key.txt")
    assert release(histories_spec(key_file="key.txt"), out="apart", register="register.json").summary.leaks_with_earlier
