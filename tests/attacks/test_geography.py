import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.attacks.geography import chi_square, posterior

COUNTIES = "county,race,n\nPort,A,9000\nPort,B,1000\nHill,A,500\nHill,B,4500\nLake,A,2500\nLake,B,2500\n"
ROLES = {"identifier": ["county"], "quasi": ["age", "race"], "sensitive": ["died"], "keep": ["facility"]}
COHORT = {"group": "race", "facility": "facility", "area": "county", "outcome": "died", "positive": ["1"]}


def facilities(population, homes, size, seed=0):
    """Synthetic patients of one facility in each of `homes`, drawn from its county's demographics."""
    rng, parts = np.random.default_rng(seed), []
    for number, county in enumerate(homes):
        _, races, counts = population.filter(pl.col("county") == county).get_columns()
        race = rng.choice(races.to_list(), size, p=counts.to_numpy() / counts.sum())
        died = (rng.random(size) < np.where(np.isin(race, ["B", "Black"]), 0.4, 0.2)).astype(int)
        columns = {
            "facility": f"F{number}",
            "county": county,
            "race": race,
            "age": rng.integers(30, 90, size),
            "died": died,
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


def locate(data, geography, **spec):
    cohortveil.release(data, {"roles": ROLES, "privacy": {"k": 5}} | spec, "out", force=True, report=False)
    return cohortveil.attack("out", data, geography=geography, targets=50, seed=0).geography


@pytest.fixture
def small(cli, tmp_path):
    (tmp_path / "counties.csv").write_text(COUNTIES)
    data = facilities(pl.read_csv("counties.csv"), ["Port", "Hill", "Lake"] * 4, 100)
    return data, {"cohort": dict(COHORT), "population": {"table": "counties.csv", "value": "n"}}


def test_chi_square_is_on_counts_and_pools_small_cells():
    found = chi_square(np.array([60, 30, 10]), np.array([0.5, 0.3, 0.2]))
    assert (found.statistic, found.degrees, found.p) == pytest.approx((7, 2, 0.030197), abs=5e-7)
    pooled = chi_square(np.array([60, 30, 4, 6]), np.array([0.5, 0.44, 0.03, 0.03]))
    assert (pooled.statistic, pooled.degrees) == pytest.approx((2 + 196 / 44 + 16 / 6, 2))
    assert chi_square(np.array([3, 2]), np.array([0.5, 0.5])) is None


def test_a_withheld_rate_is_unknown_and_not_zero():
    assert posterior(np.array([10, 30, 50]), np.array([3, 1, np.nan])) == pytest.approx([0.5, 0.5, np.nan], nan_ok=True)


def test_coded_facilities_are_placed_unless_the_release_hides_them(small, tmp_path):
    data, geography = small
    roles = ROLES | {"identifier": ["county", "facility"], "keep": []}
    found = locate(
        data,
        geography,
        roles=roles,
        columns={"facility": {"action": "code"}},
        privacy={"k": 5, "allow_linked_rows": True},
    )
    assert (found.subgroup, found.proposed, next(iter(found.posterior.items()))) == ("B", True, ("Hill", 4500 / 8000))
    assert (found.before.ranked_first.successes, found.after.ranked_first.successes) == (12, 12)
    assert found.after.ranked_first.control_successes == 4
    assert found.after.facilities[0].areas == ("Hill", "Lake", "Port")
    assert "Likeliest areas" in (tmp_path / "out/evidence/attacks.html").read_text("utf-8")
    hidden = locate(data, geography, roles=roles)
    assert (hidden.before.ranked_first.successes, hidden.after.facilities, hidden.after.ranked_first) == (12, (), None)


def test_a_release_without_the_group_places_nobody(small):
    found = locate(*small, roles=ROLES | {"identifier": ["county", "race"], "quasi": ["age"]})
    assert (len(found.before.groups), found.after.groups, found.after.resemblance, found.after.ranked_first) == (
        2,
        (),
        None,
        None,
    )


def test_no_share_gives_back_a_small_count(small):
    data, geography = small
    found = locate(data, geography)
    for place in found.before.facilities:
        count = data.filter(facility=place.facility, race="B").height
        assert place.subgroup_share == (None if min(count, 100 - count) < 11 else count / 100)


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("cohort", {"group": "rase"}, 'Did you mean "race"'),
        ("cohort", {"subgroup": "C"}, "is no group"),
        ("cohort", {"area": "age"}, "no value of"),
        ("cohort", {"labels": {"A": "Z"}}, "fewer than two values"),
        ("population", {"value": "race"}, "not a number"),
        ("population", {"area": "race"}, "a second row"),
        ("population", {"where": {"race": "Z"}}, "no row is left"),
        ("population", {"were": {}}, 'Did you mean "where"'),
    ],
)
def test_bad_public_tables_are_refused(small, part, change, words):
    data, geography = small
    with pytest.raises(cohortveil.BadInput, match=words):
        locate(data, geography | {part: geography[part] | change})


@pytest.mark.slow
@pytest.mark.parametrize(("state", "least"), [("MA", 0.7), ("TN", 0.4)])
def test_real_counties(cli, public, state, least):
    folder = public("counties")
    population = pl.read_csv(folder / "population_by_race.csv").filter(state=state)["county", "race", "population"]
    rates = {"table": str(folder / "heart_disease_deaths.csv"), "value": "deaths_per_100k", "group": "race"}
    geography = {
        "cohort": COHORT,
        "population": {
            "table": str(folder / "population_by_race.csv"),
            "value": "population",
            "where": {"state": state},
        },
        "disease": rates | {"where": {"state": state, "sex": "All"}},
    }
    found = locate(facilities(population, population["county"].unique(maintain_order=True), 1000), geography)
    first = found.after.ranked_first
    assert (found.subgroup, first.successes / first.targets > least, first.control_successes) == ("Black", True, 1)
    if state == "MA":
        assert next(iter(found.posterior)) == "Suffolk"
        chances = [found.posterior[county] for county in ("Suffolk", "Middlesex", "Plymouth", "Hampden")]
        assert chances == pytest.approx([0.2950, 0.1409, 0.1308, 0.0888], abs=5e-5)


@pytest.mark.slow
def test_the_facility_stands_in_for_the_county_in_sparcs(cli, public):
    data = public("sparcs/hip_replacement_2016.csv.gz")
    left_out = ["hospital_county", "zip_code_3_digits"]
    roles = {"identifier": left_out, "quasi": ["age_group", "gender", "race"], "keep": ["*"]}
    cohortveil.release(data, {"roles": roles, "privacy": {"k": 11}}, "out", report=False)
    stand_ins = cohortveil.attack("out", data, targets=50, seed=0).stand_ins
    found = {each.column: each for each in stand_ins if each.dropped == "hospital_county"}
    assert found["facility_name"].success > 0.99
    assert "gender" not in found
