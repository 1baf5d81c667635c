"""The checker, by itself and through `verify`."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortveil import Spec

from helpers.rules import RULES
from helpers.small import DATA, SPEC
from helpers.support import class_passes, classes_of, measure_file
from helpers.systems import link
from helpers.tampering import rehash, rewrite


def edit_a_quasi_identifier(lines):
    row, _, rest = lines[1].split(",", 2)
    return [lines[0], f"{row},123,{rest}", *lines[2:]]


DAMAGE = {
    "a quasi-identifier edited": lambda: rewrite("share/data.csv", edit_a_quasi_identifier),
    "a kept cell edited": lambda: rewrite("share/data.csv", lambda lines: [lines[0], "9" + lines[1], *lines[2:]]),
    "a row removed": lambda: rewrite("share/data.csv", lambda lines: lines[:-1]),
    "the data emptied": lambda: rewrite("share/data.csv", lambda lines: []),
    "the data removed": lambda: Path("out/share/data.csv").unlink(),
    "the input copied in": lambda: shutil.copy("data.csv", "out/share/original.csv"),
    "private/ linked in": lambda: link(Path("out/share/more"), "../private"),
    "k lowered": lambda: rewrite("evidence/spec.toml", lambda lines: [x.replace("k = 4", "k = 2") for x in lines]),
    "the report edited": lambda: rewrite("evidence/report.html", lambda lines: lines[:-1]),
    "the manifest damaged": lambda: rewrite("evidence/manifest.json", lambda lines: lines[:3]),
    "the row map damaged": lambda: rewrite("private/rows.csv", lambda lines: ["x\n"]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_change_is_noticed(release, cli, damage):
    release(DATA, SPEC)
    assert cli("verify", "out").status == 0
    DAMAGE[damage]()
    result = cli("verify", "out", "--json")
    assert (result.status, result.json["holds"]) == (1, False)


def test_the_rule_is_measured_and_not_taken_from_the_hashes(release, cli):
    release(DATA, SPEC)
    DAMAGE["a quasi-identifier edited"]()
    rehash()
    assert cli("verify", "out", "--json").json["problems"][0].endswith("Every class holds at least 4 people.")


def test_without_private_it_says_that_it_could_not_count_people(release, cli):
    release(DATA, SPEC)
    shutil.rmtree("out/private")
    result = cli("verify", "out")
    assert result.status == 0
    assert "people could not be counted" in result.out and "at least 4 rows" in result.out


def test_a_folder_that_is_no_release_is_bad_input(cli):
    assert cli("verify", ".").status == 2


ROW = st.fixed_dictionaries(
    {
        "who": st.integers(1, 9).map(str),
        "q": st.sampled_from(["a", "A", ""]),
        "dx": st.sampled_from(["a", "b", "c", ""]),
        "flag": st.sampled_from(["0", "1", ""]),
        "cost": st.sampled_from(["10", "20", "100", "300", ""]),
    }
)


@pytest.mark.parametrize("rule", RULES)
@given(rows=st.lists(ROW, min_size=8, max_size=30))
def test_the_checker_agrees_with_the_definitions(rule, rows):
    privacy, sensitive = {"k": 2, **RULES[rule][0]}, RULES[rule][1]
    types = {name: {"type": "category" if name == "dx" else "number"} for name in sensitive}
    flags = [row["flag"] for row in rows if row["flag"]]
    if "flag" in types:  # As reading the original would have settled it.
        types["flag"]["disclosing"] = ["1"] if 4 * flags.count("1") <= len(flags) else ["0", "1"]
    roles = {"person": "who", "quasi": ["q"], "sensitive": sensitive}
    frame = pl.DataFrame(rows)
    people = frame.select(released_row=pl.int_range(pl.len()) + 1, person="who")

    spec = Spec.from_dict({"roles": roles, "privacy": privacy, "columns": types})
    found = measure_file(frame.select("q", *sensitive).write_csv().encode(), spec, people)

    expected = all(class_passes(group, rows, privacy, sensitive, "who") for group in classes_of(rows, ["q"]))
    assert all(check.holds for check in found.checks) == expected
