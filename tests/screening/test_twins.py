"""A kept or sensitive column that gives back a protected one stops the release, and no other does."""

import tomllib
from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from polars import col

import cohortveil
from cohortveil import BadInput

SAFE = {"contains": "nothing-identifying"}
QUASI = ["born", "sex", "race", "county", "weight"]
ROLES = {"person": "id", "identifier": ["name", "ssn", "seen"], "quasi": QUASI}
AGE = (pl.date(2024, 1, 1) - col("born")).dt.total_days() // 365.25
RACES = {"white": 4, "black": 1, "asian": 9, "other": 2}


def patients(people=150, seed=0):
    """Made up. `luck` and `noise` are for building columns, and are not in the table."""
    rng = np.random.default_rng(seed)

    def word():
        return "".join(rng.choice(list("bdklmnrst")) + rng.choice(list("aeiou")) for _ in range(3)).title()

    return pl.DataFrame(
        {
            "id": [f"CANARY-{number}" for number in 10**5 + rng.choice(10**5, people, replace=False)],
            "name": [f"{word()} {word()}" for _ in range(people)],
            "ssn": [f"9{a}-{b}-{c}" for a, b, c in rng.integers([10, 10, 1000], [99, 99, 9999], (people, 3))],
            "born": np.datetime64("1935-01-01") + rng.integers(0, 25_000, people),
            "seen": np.datetime64("1995-01-01") + rng.integers(3000, 13_000, people),
            "sex": rng.choice(["F", "M"], people),
            "race": rng.choice(list(RACES), people, p=[0.55, 0.25, 0.12, 0.08]),
            "county": rng.choice(list("abcdef"), people),
            "weight": rng.normal(80, 15, people).round(1),
            "luck": rng.random(people),
            "noise": rng.normal(size=people),
        }
    )


def spec_of(role="keep", names=("x",), roles=ROLES, **more):
    return {"roles": roles | {role: list(names)}, "privacy": {"k": 3}} | more


def notes(frame, spec):
    found = cohortveil.assess(frame.drop("luck", "noise", strict=False), spec).notes
    return [note for note in found if "a release would stop" in note]


def built(column, **size):
    return patients(**size).with_columns(x=column).drop("luck", "noise")


def sometimes(share, then, otherwise):
    return pl.when(col("luck") < share).then(then).otherwise(otherwise)


TWINS = {
    "age": ("born", AGE),
    "age, a year or two out": ("born", AGE + col("noise").round()),
    "age in months": ("born", (pl.date(2024, 1, 1) - col("born")).dt.total_days() // 30),
    "age with a unit": ("born", pl.format("{} y", AGE.cast(int))),
    "age with a top code": ("born", pl.when(AGE > 84).then(pl.lit("85+")).otherwise(AGE.cast(int))),
    "age, mostly blank": ("born", sometimes(0.15, AGE, None)),
    "age, with 999 for unknown": ("born", sometimes(0.02, 999, AGE)),
    "bands": ("born", (AGE // 25).replace_strict([0, 1, 2, 3], ["young", "adult", "middle", "old"])),
    "over 65": ("born", AGE > 65),
    "years from 50": ("born", (AGE - 50) ** 2),
    "year": ("born", col("born").dt.year()),
    "month": ("born", col("born").dt.to_string("%B")),
    "birthday": ("born", col("born").dt.to_string("%d.%m.")),
    "year and month": ("born", col("born").dt.to_string("%Y-%m")),
    "another format": ("born", col("born").dt.to_string("%d %b %Y")),
    "a short year": ("born", col("born").dt.to_string("%m/%d/%y")),
    "days later": ("born", col("born") + pl.duration(days=(9 * col("luck")).cast(int))),
    "in a key": ("born", pl.format("{}_{}", col("sex"), col("born").dt.to_string("%d%m%Y"))),
    "pounds": ("weight", (col("weight") * 2.2046).round()),
    "a decimal comma": ("weight", col("weight").cast(str).str.replace(".", ",", literal=True)),
    "a code": ("race", col("race").replace_strict(RACES)),
    "a code with slips": ("race", sometimes(0.02, 1, col("race").replace_strict(RACES))),
    "a dummy": ("race", col("race") == "other"),
    "a tick": ("sex", pl.when(col("sex") == "F").then(pl.lit("x"))),
    "asked of one sex only": ("sex", pl.when(col("sex") == "F").then((4 * col("luck")).cast(int))),
    "a title": ("sex", pl.when(col("sex") == "M").then(pl.lit("Mr")).otherwise(sometimes(0.5, 1, 2).cast(str))),
    "a finer place": ("county", pl.format("{}{}", (7 * col("luck")).cast(int), col("county"))),
    "a wider place": ("county", col("county").is_in(["a", "d", "e"])),
    "the person": ("id", col("id").str.to_lowercase()),
    "the person's number": ("id", col("id").str.slice(7)),
    "the person's last four digits": ("id", col("id").str.tail(4)),
    "the person in a path": ("id", pl.format("scans/00{}_t1.dcm", col("id").str.slice(7))),
    "a name in capitals": ("name", col("name").str.to_uppercase().str.split(" ").list.reverse().list.join(", ")),
    "a surname": ("name", col("name").str.split(" ").list.last()),
    "a name in some notes": ("name", sometimes(0.3, pl.format("{} is well", col("name")), col("luck").cast(str))),
    "a number with no dashes": ("ssn", col("ssn").str.replace_all("-", "")),
    "a dropped date": ("seen", col("seen").dt.to_string("%d/%m/%Y")),
    "a dropped date as days": ("seen", col("seen").cast(int) + 25_569),
}
OTHERS = {
    "blood pressure": (100 + AGE / 2 + 8 * col("noise")).round(),
    "a close correlate": col("weight") + 7 * col("noise"),
    "a likelier flag": sometimes(0.75, col("sex") == "F", col("noise") > 0),
    "a rare finding in one sex": pl.when(col("sex") == "M", col("luck") < 0.3).then(1).otherwise(0),
    "measured in some men": pl.when(col("sex") == "M", col("luck") < 0.5).then(col("noise")),
    "a constant": pl.lit("a"),
    "nearly a constant": col("luck").rank() <= 2,
    "empty": pl.lit(None, pl.String),
    "a unique measurement": col("noise"),
    "a running number": pl.int_range(pl.len()),
    "the year of a dropped date": col("seen").dt.year(),
    "infinities": sometimes(0.5, pl.lit("1e999"), pl.lit("-inf")),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_twin_stops_the_release_with_both_names(name):
    original, column = TWINS[name]
    with pytest.raises(BadInput, match=f'"x" [a-z -]+ "{original}"') as stop:
        cohortveil.anonymize(built(column), spec_of())
    assert "nothing-identifying" in stop.value.remedy
    assert "CANARY" not in str(stop.value)


@pytest.mark.parametrize("role", ["keep", "sensitive"])
def test_a_correlation_is_no_copy(role):
    frame = patients(300).with_columns(**OTHERS)
    assert notes(frame, spec_of(role, OTHERS, columns={"infinities": {"type": "category"}})) == []


@pytest.mark.parametrize("seed", range(6))
def test_chance_stops_nothing_and_a_planted_function_always_does(seed):
    rng = np.random.default_rng(seed)
    people = [6, 12, 25, 60, 200, 1500][seed]
    frame = patients(people, seed)
    drawn = {f"flag{at}": rng.random(people) < rng.random() ** 3 for at in range(15)}
    drawn |= {f"code{at}": rng.integers(0, 2 + at**2, people) for at in range(10)}
    drawn |= {f"lab{at}": frame["weight"] + rng.normal(0, 8 + at, people) for at in range(10)}
    assert notes(frame.with_columns(**{n: pl.Series(v) for n, v in drawn.items()}), spec_of(names=drawn)) == []
    if people >= 60:
        coded = col("county").replace_strict(list("abcdef"), rng.permutation(6) % rng.integers(2, 7))
        banded = col("weight") // rng.integers(1, 20)
        frame = frame.with_columns(a=coded, b=banded, c=(AGE + 1).log() * rng.normal())
        assert len(notes(frame, spec_of(names="abc"))) == 3


@pytest.mark.parametrize("person", [True, False])
def test_a_patients_own_rows_do_not_predict_each_other(person):
    frame = patients(40).with_columns(height=col("noise"), blood=col("luck") < 0.5)[np.arange(400) % 40]
    roles = ROLES if person else {"identifier": ["id", *ROLES["identifier"]], "quasi": QUASI}
    assert notes(frame, spec_of(names=["height", "blood"], roles=roles)) == []


def test_a_finding_that_small_classes_share_is_left_to_l():
    frame = patients(40).with_columns(x=col("luck") < 0.5)[np.arange(400) % 40].with_columns(id=pl.int_range(400))
    assert notes(frame, spec_of("sensitive")) == []


def test_diagnoses_of_one_sex_only_are_released():
    dx = pl.when(col("sex") == "M").then(pl.lit("prostate")).otherwise(sometimes(0.5, pl.lit("ovary"), pl.lit("womb")))
    assert cohortveil.anonymize(built(dx), spec_of("sensitive")).after.k >= 3
    assert notes(built(col("sex") == "F"), spec_of("sensitive"))
    assert notes(built(AGE > 65), spec_of("sensitive"))


@pytest.mark.parametrize("people", [40, 30_000])
def test_the_only_patient_of_a_race_may_not_keep_her_code(people):
    rare = pl.int_range(pl.len()) == 17
    frame = pl.select(id=pl.int_range(people)).with_columns(race=pl.when(rare).then(pl.lit("a")).otherwise(pl.lit("b")))
    roles = {"person": "id", "quasi": ["race"]}
    assert notes(frame.with_columns(x=rare.cast(int) + 1), spec_of(roles=roles))
    assert not notes(frame.with_columns(x=col("id") == 18), spec_of(roles=roles))


def test_a_copy_that_few_of_many_rows_have_is_found(as_if_large):
    as_if_large(10**6)
    frame = pl.DataFrame({"age": np.random.default_rng(0).integers(20, 90, 20_000)}).with_row_index("id")
    frame = frame.with_columns(x=pl.when(col("id") % 600 == 0).then(12 * col("age")))
    assert notes(frame, spec_of(roles={"person": "id", "quasi": ["age"]}))


@pytest.mark.parametrize("visit", ["quasi", "keep"])
def test_age_at_a_visit_gives_back_birth_but_a_length_of_stay_gives_back_no_date(visit):
    frame = patients().select("born", "seen", x=(col("seen") - col("born")).dt.total_days() // 365.25)
    roles = {"quasi": ["born"], "keep": ["x"]}
    (note,) = notes(frame, {"roles": roles | {visit: [*roles[visit], "seen"]}})
    assert all(f'"{name}"' in note for name in ("x", "seen", "born"))
    stays = patients().select("seen", x=(30 * col("luck")).cast(int))
    stays = stays.with_columns(left=col("seen") + pl.duration(days="x"))
    assert notes(stays, spec_of(roles={"quasi": ["seen", "left"]})) == []


@pytest.mark.parametrize(
    ("action", "word"), [("pseudonymize", "pseudonymized"), ("mask", "masked"), ("shift", "shifted")]
)
def test_true_values_may_not_stand_beside_their_disguise(action, word):
    name = "seen" if action == "shift" else "ssn"
    roles = ROLES | {"identifier": list({"name", "ssn", "seen"} - {name} if action == "shift" else ROLES["identifier"])}
    spec = spec_of(names=["x", *[name] * (action == "shift")], roles=roles, columns={name: {"action": action}})
    said = "x: holds true dates" if action == "shift" else f'"x" holds the values of the {word} column "{name}"'
    with pytest.raises(BadInput, match=said):
        cohortveil.anonymize(built(col(name)), spec)


def test_each_remedy_works():
    frame = built(AGE)
    cohortveil.anonymize(frame, spec_of("identifier", ["x", *ROLES["identifier"]]))
    cohortveil.anonymize(frame, spec_of("quasi", ["x", *QUASI]))
    assert cohortveil.anonymize(frame, spec_of(columns={"x": SAFE})).data["x"].n_unique() > 30


def test_only_what_the_method_hides_is_protected():
    frame = patients().select("weight", "sex", dx=(5 * col("luck")).cast(int), x=col("sex") == "F", y=2 * col("weight"))
    roles = {"quasi": ["weight", "sex"], "sensitive": ["dx"], "keep": ["x", "y"]}
    cohortveil.anonymize(frame, {"roles": roles, "privacy": {"l": 2}, "method": {"name": "anatomy"}})
    with pytest.raises(BadInput, match=r'protects: "y" gives back the quasi-identifier "weight"\.'):
        cohortveil.anonymize(frame, {"roles": roles, "method": {"name": "noise"}})


@pytest.mark.parametrize("method", ["laplace", "synthetic"])
def test_no_cell_decides_a_refusal_under_differential_privacy(method):
    frame = patients().select("sex", x="sex")
    privacy = {"epsilon": 5} | ({"delta": 1e-6} if method == "synthetic" else {})
    columns = {name: {"values": ["F", "M"]} for name in frame.columns}
    spec = spec_of("sensitive", roles={"quasi": ["sex"]}, privacy=privacy, columns=columns, method={"name": method})
    cohortveil.anonymize(frame, spec)


@pytest.mark.parametrize(("column", "original"), [(AGE, "born"), (col("name"), "name"), (col("noise"), None)])
def test_a_twin_in_a_linked_table_stops_the_release(tmp_path, column, original):
    frame = patients().with_columns(x=column)
    frame.select("id", "x")[np.arange(400) * 7 % 150].write_csv(tmp_path / "visits.csv")
    tables = {"visits": {"file": str(tmp_path / "visits.csv"), "roles": {"keep": ["x"]}}}
    spec = spec_of(names=[], tables=tables, columns={"id": {"action": "code"}})
    spec["privacy"]["allow_linked_rows"] = True
    assert len(notes(frame.drop("x"), spec)) == bool(original)
    if original:
        with pytest.raises(BadInput, match=f'tables.visits.roles: .*"x" .* "{original}" of '):
            cohortveil.anonymize(frame.drop("x", "luck", "noise"), spec)


def test_compare_stops_before_any_work():
    with pytest.raises(BadInput, match='"x" gives back'):
        cohortveil.compare(built(AGE), spec_of())


def test_init_leaves_a_twin_undecided():
    frame = patients().select(
        "sex", "race", dob="born", q1=AGE, q2=col("race").replace_strict(RACES), q3=col("luck") > 0.5
    )
    proposal = cohortveil.init(frame)
    assert [column.name for column in proposal.columns if column.undecided] == ["q1", "q2"]
    assert "q3" in cohortveil.anonymize(frame, tomllib.loads(proposal.toml)).data.columns


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("a", col("seen"), "dates"),
        ("a", sometimes(0.05, col("seen").dt.to_string("%d%b%Y"), None), "dates"),
        ("visit_date", col("seen").cast(int) + 25_569, "dates"),
        ("PostCode", (50 * col("luck")).cast(int), "postcodes"),
        ("a", pl.format("0213{}", (9 * col("luck")).cast(int)), "postcodes"),
        ("home_town", sometimes(0.5, pl.lit("Ely"), pl.lit("Hove")), "places smaller than a state"),
        ("a", sometimes(0.5, pl.lit("Knox County"), pl.lit("Lee County")), "places smaller than a state"),
        ("state", sometimes(0.5, pl.lit("Ohio"), pl.lit("Iowa")), None),
        ("visit_year", col("seen").dt.year(), None),
        ("cpt", pl.format("9921{}", (9 * col("luck")).cast(int)), None),
        ("in_county", col("luck") > 0.5, None),
        ("town_size", (5 * col("luck")).cast(int), None),
    ],
)
def test_a_glob_keeps_no_date_postcode_or_small_place(name, column, kind):
    frame, roles = patients().select("sex", column.alias(name)), {"quasi": ["sex"]}
    cohortveil.anonymize(frame, spec_of(names=[name] if kind else ["*"], roles=roles))
    if kind:
        with pytest.raises(BadInput, match=f'"{name}" looks like {kind}'):
            cohortveil.anonymize(frame, spec_of(names=["*"], roles=roles))


@pytest.mark.parametrize(
    "column", [pl.format("0{}Y", AGE.cast(int)), pl.format("{} lb", (col("weight") * 2.2).round())]
)
def test_a_unit_hides_no_number_in_a_small_table(column):
    assert notes(built(column, people=30), spec_of())


def test_a_mask_on_an_identifier_may_not_show_a_quasi_identifier():
    frame = built(pl.format("{}-{}", col("born").dt.to_string("%y%m%d"), col("ssn").str.tail(4)))

    def masked(**shown):
        return spec_of("identifier", ["x", *ROLES["identifier"]], columns={"x": {"action": "mask", **shown}})

    with pytest.raises(BadInput, match=r'(?s)"x" gives back the quasi-identifier "born".*show less'):
        cohortveil.anonymize(frame, masked(show_first=6))
    assert notes(frame, masked(show_last=4)) == []


@pytest.mark.parametrize(("each", "k", "passes"), [(12, 12, True), (12, 13, False), (30, 12, False)])
def test_among_few_people_a_match_stops_only_a_release_that_it_harms(each, k, passes):
    frame = pl.DataFrame({"race": list("abc") * each, "code": list("123") * each})
    spec = {"roles": {"quasi": ["race"], "keep": ["code"]}, "privacy": {"k": k}}
    with nullcontext() if passes else pytest.raises(cohortveil.BadInput, match="gives back"):
        assert cohortveil.anonymize(frame, spec).loss == 0


def test_among_few_people_the_method_blurs_another_column_instead():
    sexes = list("FFFFFFMMMM" * 2 + "FFFFFMMMMM")
    frame = pl.DataFrame({"ward": sorted("abc" * 10), "sex": sexes, "bed": sorted("123" * 10)})
    release = cohortveil.anonymize(frame, {"roles": {"quasi": ["ward", "sex"], "keep": ["bed"]}, "privacy": {"k": 5}})
    assert release.data.group_by(pl.all()).len()["len"].min() >= 5
