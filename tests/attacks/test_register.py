import base64
import hashlib
import json
import shutil

import numpy as np
import polars as pl
import pytest

import cohortveil

from helpers.systems import is_private

SIDE = np.arange(25)
# Each row and each column of the square holds two diagnoses, but a row and a column share only one.
SQUARE = pl.DataFrame(
    {
        "who": [f"CANARY{number}" for number in SIDE],
        "row": [f"r{number}" for number in SIDE // 5],
        "column": [f"c{number}" for number in SIDE % 5],
        "dx": [f"row {n // 5}" if (n // 5 + n % 5) % 5 < 2 else f"column {n % 5}" for n in SIDE],
        "bill": SIDE * 7 % 25,
    }
)


def spec_of(quasi, person="who", keep=(), **more):
    roles = {"person": person, "quasi": [quasi], "sensitive": ["dx"], "keep": keep, "identifier": ["*"]}
    return {"roles": roles, "privacy": {"k": 5, "l": 2}, "release": {"recipient": f"Study of {quasi}s"}} | more


def release(out, data, spec):
    return cohortveil.release(data, spec, out, register="register.json", force=True)


def together(data, **options):
    found = cohortveil.attack("second", data, seed=0, **options)
    return {attack.name: attack for attack in found.attacks if attack.earlier}, found


@pytest.mark.parametrize("person", ["who", None])
def test_two_releases_that_disclose_together_are_caught(cli, tmp_path, person):
    SQUARE.write_csv("data.csv")
    first, second = (
        release("first", "data.csv", spec_of("row", person)),
        release("second", "data.csv", spec_of("column", person)),
    )
    assert [(made.after.k, made.after.homogeneous) for made in (first, second)] == [(5, 0), (5, 0)]
    assert "shares 25" in second.guarantee.limits[0]
    assert "to Study of rows" in second.guarantee.limits[0]
    assert "LEAK" in second.guarantee.limits[0]
    assert "LEAK" in (tmp_path / "second/evidence/report.html").read_text("utf-8")
    assert cohortveil.verify("second").holds

    values = {name: SQUARE.group_by(name).agg("dx") for name in ("row", "column")}
    sets = {label: set(found) for frame in values.values() for label, found in frame.rows()}
    expected = sum(len(sets[row] & sets[column]) == 1 for row, column in SQUARE["row", "column"].rows())
    for options in ({"register": "register.json"}, {"earlier": ["first"]}):
        attack = together("data.csv", **options)[0]["intersection"]
        assert (attack.successes, attack.control_successes, attack.leaks) == (expected, 0, True)


def test_the_same_classes_twice_disclose_nothing_new(cli):
    release("first", SQUARE, spec_of("row"))
    assert "no leak found by this attack" in release("second", SQUARE, spec_of("row")).guarantee.limits[0]


def test_a_later_extract_is_matched_by_person_and_joined_on_kept_columns(cli):
    release("first", SQUARE[:20], spec_of("row", keep=["bill"]))
    later = SQUARE[5:].reverse().with_columns(pl.col("who").str.to_lowercase(), new=pl.lit("x"))
    assert "shares 15 people" in release("second", later, spec_of("row", keep=["bill"])).guarantee.limits[0]
    joined = together(later, register="register.json")[0]["join"]
    assert (joined.successes, joined.targets) == (15, 15)


def test_pseudonyms_join_only_under_one_key(cli, tmp_path):
    spec = spec_of("row", columns={"who": {"action": "pseudonymize"}})
    release("first", SQUARE, spec)
    release("second", SQUARE, spec)
    assert not together(SQUARE, earlier="first")[0]["join"].successes
    shutil.copy("first/private/key.txt", "key.txt")
    release("second", SQUARE, spec | {"privacy": {"k": 5, "key_file": "key.txt"}})
    assert together(SQUARE, earlier="first")[0]["join"].successes == 25


def test_the_register_records_who_got_what_and_names_no_patient(cli, tmp_path):
    made = release("first", SQUARE[:10], spec_of("row"))
    assert "shares" not in release("second", SQUARE[10:], spec_of("row")).guarantee.limits[0]
    text = (tmp_path / "register.json").read_text("utf-8")
    entry = json.loads(text)["releases"][0]
    assert (entry["recipient"], entry["columns"], entry["sha256"]) == (
        "Study of rows",
        ["row", "dx"],
        made.summary.sha256,
    )
    assert "canary" not in text.lower()
    assert is_private(tmp_path / "register.json")


def test_an_overlap_is_told_even_when_the_earlier_folder_is_gone(cli):
    release("first", SQUARE, spec_of("row"))
    shutil.rmtree("first")
    warning = release("second", SQUARE, spec_of("column")).guarantee.limits[0]
    assert ("shares 25 people" in warning, "not attacked together" in warning) == (True, True)
    assert any("has moved or changed" in each.why for each in together(SQUARE, register="register.json")[1].not_run)


def test_without_a_person_column_an_overlap_is_never_ruled_out(cli):
    release("first", SQUARE, spec_of("row", None))
    assert (
        "It takes a person column"
        in release("second", SQUARE.drop("bill"), spec_of("column", None)).guarantee.limits[0]
    )


def test_a_failed_release_is_not_entered(cli, tmp_path):
    with pytest.raises(cohortveil.RuleNotMet):
        release("first", SQUARE[:3], spec_of("row"))
    assert not (tmp_path / "register.json").exists()


LATER = json.dumps({"version": 3, "key": "0" * 32, "releases": []})


@pytest.mark.parametrize("content", ["", "{}", "age,sex\n40,F\n", LATER])
def test_a_damaged_register_stops_the_release_and_is_kept(cli, tmp_path, content):
    (tmp_path / "register.json").write_text(content)
    with pytest.raises(cohortveil.BadInput, match="is not a register"):
        release("first", SQUARE, spec_of("row"))
    assert ((tmp_path / "register.json").read_text("utf-8"), (tmp_path / "first").exists()) == (content, False)


def as_version_1(path, names):
    """The register as version 1 wrote it, for these names as that compared them."""
    register = json.loads(path.read_text("utf-8"))
    key, (entry,) = bytes.fromhex(register["key"]), register["releases"]
    marks = np.frombuffer(b"".join(hashlib.blake2b(n.encode(), digest_size=8, key=key).digest() for n in names), "<u8")
    entry["marks"]["people"] = base64.b64encode(np.unique(marks).tobytes()).decode()
    del entry["version"], entry["confirmed"]
    path.write_text(json.dumps(register | {"version": 1}))


@pytest.mark.parametrize(
    ("version", "kept", "later"),
    [(2, False, "mrn{}"), (1, True, "mrn{}"), (1, False, " mrn-{:04}"), (1, False, "MRN-{:04}.0")],
)
def test_people_are_found_under_another_spelling_and_in_a_register_of_version_1(cli, tmp_path, version, kept, later):
    def spelt(form):
        return SQUARE.with_columns(who=pl.Series([form.format(number) for number in SIDE]))

    release("first", spelt("MRN-{:04}"), spec_of("row"))
    if version == 1:
        as_version_1(tmp_path / "register.json", spelt("mrn-{:04}")["who"])
    if not kept:
        shutil.rmtree("first")
    assert "shares 20 people" in release("second", spelt(later)[5:], spec_of("row")).guarantee.limits[0]
