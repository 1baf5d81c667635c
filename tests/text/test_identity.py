"""One thing in two spellings is one person, or one value."""

import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.text.identity import person_keys, value_keys

from helpers.support import classes_of, measure_file, table

SPELLINGS = [
    str,
    str.lower,
    lambda text: f" {text}\u00a0",
    lambda text: f'="{text}"',
    lambda text: f"'{text}",
    lambda text: f"Patient/{text}",
    lambda text: f"\u200b{text}",
    lambda text: f"{text}.0",
    lambda text: text.replace("-", " "),
    lambda text: text.replace("-", ""),
    lambda text: text.replace("-", "_000"),
    lambda text: text.translate({code: code + 0xFEE0 for code in range(48, 58)}),
]


def people(ids, **more):
    frame = pl.DataFrame({"who": ids, "age": "40", "seen": "2020-03-01"})
    spec = {
        "roles": {"person": "who", "quasi": ["age"], "keep": ["seen"]},
        "columns": {"who": {"action": "pseudonymize"}, "seen": {"action": "shift"}},
        "privacy": {"k": 1, **more},
        "time": {"start": "2000-01-01", "end": "2030-01-01"},
    }
    return frame, spec


@given(
    st.sampled_from(["", "AB-", "MRN-"]),
    st.lists(st.tuples(st.integers(1, 40), st.sampled_from(SPELLINGS), st.integers(1, 7)), min_size=1, max_size=40),
)
def test_people_are_counted_through_any_mix_of_spellings(prefix, rows):
    ids = [spell(f"{prefix}{number:0{width}d}") for number, spell, width in rows]
    assert cohortveil.assess(*people(ids)).people == len({number for number, _, _ in rows})


@given(st.sets(st.text("01a", min_size=5, max_size=5)), st.sets(st.tuples(st.integers(0, 30), st.integers(0, 130))))
def test_hashes_of_one_width_and_ids_in_parts_stay_apart(hashes, parts):
    for ids in (hashes, {f"{site}-{subject}" for site, subject in parts}, {f"{a}.{b:02d}" for a, b in parts}):
        assert person_keys(pl.Series(list(ids), dtype=pl.String)).n_unique() == len(ids)


@pytest.mark.parametrize(
    "pair",
    [
        ("012-34-5678", "12345678"),
        ("943 476 5919", "9434765919"),
        ("1,234", "1234"),
        ("01-023", "1/23"),
        ("{550E8400-E29B-41D4-A716-446655440000}", "550e8400e29b41d4a716446655440000"),
        ("José Müller", "JOSE MULLER"),
    ],
)
def test_a_person_has_one_pseudonym_and_one_shift(pair):
    made = cohortveil.anonymize(*people([*pair, "77"]))
    assert (made.before.people, made.data["who"].n_unique(), made.data.n_unique()) == (2, 2, 2)


def test_two_ways_of_numbering_may_meet_by_chance():
    ids = [*map(str, range(1000, 1500)), *(f"{n}-7" for n in range(200, 700))]
    assert cohortveil.assess(*people([*ids, "120-7"])).people == 1001
    with pytest.raises(BadInput, match="one person or two"):
        cohortveil.assess(*people([*ids, *(f"{n}-7" for n in range(100, 110))]))


def test_a_later_extract_may_spell_an_id_otherwise(tmp_path):
    first = cohortveil.release(*people(["AB-007", "000123"]), tmp_path / "first", report=False)
    later = cohortveil.anonymize(*people(["ab7", "123.0"], key_file=str(tmp_path / "first/private/key.txt")))
    assert sorted(first.data.rows()) == sorted(later.data.rows())


def test_a_key_of_version_1_gives_one_pseudonym_too(tmp_path):
    (tmp_path / "key.txt").write_text("0123456789abcdef" * 4, "utf-8")
    assert cohortveil.anonymize(*people(["ab7", "AB07"], key_file=str(tmp_path / "key.txt"))).data.n_unique() == 1


@pytest.mark.parametrize("action", ["pseudonymize", "code"])
def test_an_identifier_that_is_not_the_person_follows_the_same_rule(action):
    spec = {"roles": {"identifier": ["mrn"], "quasi": ["age"]}, "columns": {"mrn": {"action": action}}}
    spec["privacy"] = {"k": 1}
    assert cohortveil.anonymize(table("mrn,age: h07,1 / H7,1 / h8,1 / _,1"), spec).data["mrn"].n_unique() == 3
    with pytest.raises(BadInput, match="rounded"):
        cohortveil.anonymize(table("mrn,age: 4.2E+12,1 / 5,1"), spec)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (["5", "1.23457E+11"], "rounded"),
        (["5", "1,23457e+11"], "rounded"),
        (["5", "########"], "rounded"),
        (["5", "#REF!"], "rounded"),
        (["5", "123457000000", "123458000000"], "rounded"),
        (["5", *(f"40001234123412{digit}00" for digit in range(5))], "rounded"),
        (["12034", "12-034"], "one person or two"),
        (["1234", "MRN-001234"], "one person or two"),
        (["1234", "1.234"], "one person or two"),
        (["5", '""'], "blank"),
    ],
)
def test_an_id_that_may_be_anyones_stops_the_work(ids, cause):
    with pytest.raises(BadInput, match=cause) as error:
        cohortveil.assess(*people(ids))
    assert 'row 1 (counting from 0), column "who"' in str(error.value)
    assert ids[1] not in str(error.value)


def test_long_ids_that_end_in_zeros_by_chance_pass():
    ids = [str(start + step) for start in (10**11, 10**15) for step in range(60)]
    assert cohortveil.assess(*people(ids)).people == 120


def test_linked_tables_join_through_other_spellings(tmp_path):
    (tmp_path / "stays.csv").write_text("who,stay\n1,S01\np-2,S02\n", "utf-8")
    (tmp_path / "drugs.csv").write_text("who,stay,drug\n001.0,s1,a\nP2,s-2,b\n", "utf-8")
    frame, spec = people(["001", "P02"], allow_linked_rows=True)
    own = {"roles": {"identifier": ["stay"], "keep": ["*"]}, "columns": {"stay": {"action": "pseudonymize"}}}
    spec["tables"] = {name: {"file": str(tmp_path / f"{name}.csv"), **own} for name in ("stays", "drugs")}
    made = cohortveil.anonymize(frame, spec)
    joined = made.data.join(made.tables["stays"], on="who").join(made.tables["drugs"], on=["who", "stay"])
    assert sorted(joined["drug"]) == ["a", "b"]


def two_wards(first, other, **privacy):
    rows = [("1", value) for value in first * 2] + [("2", other)] * 2 + [("2", first[0])] * 2
    spec = {"roles": {"quasi": ["ward"], "sensitive": ["dx"]}, "privacy": {"k": 4, **privacy}}
    spec["columns"] = {"ward": {"type": "category"}, "dx": {"contains": "nothing-identifying"}}
    return pl.DataFrame(rows, ["ward", "dx"], orient="row"), spec


@pytest.mark.parametrize(
    ("alike", "other"),
    [
        (("Y", "Yes"), "N"),
        (("TRUE", "1"), "no"),
        (("pos", "Positive"), "borderline"),
        (("Detected", "+"), "Not detected"),
        (("F", "female"), "M"),
        (("C50.911", "c50911"), "E11"),
        (("042.1", "0421"), "V57"),
        (("heart_failure", "Heart failure"), "flu"),
        (("COVID-19", "covid 19"), "flu"),
        (("Crohn\u2019s", "Crohns"), "flu"),
        (("Diabète", "diabete\u200b"), "flu"),
        (("HIV", "Not recorded"), "flu"),
        (("HIV", "UNKNOWN"), "flu"),
    ],
)
def test_spellings_of_one_value_count_once(alike, other):
    frame, spec = two_wards(alike, other, l=2)
    found = cohortveil.assess(frame, spec)
    assert (found.l, found.homogeneous) == (1, 4)
    released = cohortveil.anonymize(frame, spec).data.to_dicts()
    assert all(other in {row["dx"] for row in rows} for rows in classes_of(released, ["ward"]))


@pytest.mark.parametrize(
    "labels",
    [
        ["A+", "A-", "A"],
        ["250.1", "250.10", "25.01"],
        ["E85.00", "E850.0"],
        ["1-2", "12", "1.2"],
        ["ER+PR-", "ER-PR+", "ER-PR-"],
        ["S", "T"],
        ["N", "F", "Y"],
        ["No", "Negative", "Not tested"],
        ["+", "-"],
        ["02139", "2139"],
        ["grade 1", "grade -1"],
    ],
)
def test_values_that_differ_stay_apart(labels):
    assert len(set(value_keys(labels).values())) == len(labels)


def test_the_checker_counts_spellings_once_by_itself():
    spec = cohortveil.read(*two_wards(("Y", "N"), "N", l=2)).spec
    written = b"ward,dx\n" + b"1,Y\n1,yes\n" * 2 + b"2,Y\n2,N\n" * 2
    checks = measure_file(written, spec).checks
    assert [(check.rule, check.measured) for check in checks if not check.holds] == [("l", 1)]


def test_disclosing_may_list_each_spelling():
    frame, spec = two_wards(("Y", "y"), "N")
    spec["columns"]["dx"] = {"disclosing": ["Y", "y"]}
    assert cohortveil.assess(frame, spec).homogeneous == 4


def flags(ones, zeros):
    """Each age has five rows, and shares one value."""
    frame = pl.DataFrame({"age": [30 + row // 5 for row in range(ones + zeros)], "alive": [0] * zeros + [1] * ones})
    columns = {"alive": {"contains": "nothing-identifying"}}
    privacy = {"k": 5, "no_homogeneity": True}
    return frame, {"roles": {"quasi": ["age"], "sensitive": ["alive"]}, "columns": columns, "privacy": privacy}


@pytest.mark.parametrize(("ones", "zeros"), [(5, 5), (45, 5), (20, 30)])
def test_both_values_of_a_flag_are_protected(ones, zeros):
    made = cohortveil.anonymize(*flags(ones, zeros))
    assert made.before.homogeneous == ones + zeros
    assert all(len({row["alive"] for row in rows}) == 2 for rows in classes_of(made.data.to_dicts(), ["age"]))
    assert 'in "alive", both 0 and 1' in " ".join(check.statement for check in made.guarantee.checks)


def test_of_a_rare_flag_only_1_is_protected_and_the_verdict_says_so(tmp_path):
    made = cohortveil.release(*flags(5, 95), tmp_path / "out", report=False)
    shared = {frozenset(row["alive"] for row in rows) for rows in classes_of(made.data.to_dicts(), ["age"])}
    assert (made.before.homogeneous, shared) == (5, {frozenset("0"), frozenset("01")})
    for checks in (made.guarantee.checks, cohortveil.verify(tmp_path / "out").checks):
        assert "only 1, so a class may be wholly 0" in " ".join(check.statement for check in checks)
    assert json.loads(Path(tmp_path / "out/evidence/summary.json").read_text("utf-8"))["after"]["homogeneous"] == 0


def test_a_table_in_which_all_share_a_common_value_cannot_meet_the_rule():
    with pytest.raises(RuleNotMet, match="one value throughout"):
        cohortveil.anonymize(*flags(10, 0))


@pytest.mark.parametrize(
    "pair",
    [
        "HIV+|HIV +",
        "<20|< 20",
        "HIV/AIDS|HIV / AIDS",
        "HIV;HCV|HCV; HIV",
        "HIV, stage 1|HIV stage 1",
        "H.I.V.|HIV",
        "Flu*|flu",
    ],
)
def test_spacing_and_punctuation_make_no_new_value(pair):
    assert len(set(value_keys(pair.split("|")).values())) == 1


def test_a_mark_after_an_id_makes_no_new_person():
    assert person_keys(pl.Series(["4001", "4001.", "4001*", "40010"])).to_list() == ["4001"] * 3 + ["40010"]
