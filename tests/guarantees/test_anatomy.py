"""Anatomy's two files."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from helpers.support import classes_of, read_rows
from helpers.tampering import rehash, rewrite

ANATOMY = 'roles.quasi = ["age"]\nroles.sensitive = ["dx"]\nprivacy.l = 2\nmethod.name = "anatomy"\n'


def values(*cells):
    return pl.DataFrame({"age": range(len(cells)), "dx": cells}).write_csv()


def test_anatomy_writes_two_linked_tables(release, cli):
    result = release(values(*"aabbc"), ANATOMY, "--json")
    data, counts = read_rows("out/share/data.csv"), read_rows("out/share/sensitive.csv")

    assert (result.json["guarantee"]["kind"], result.json["loss"], result.json["after"]["k"]) == ("anatomy", 0, 1)
    assert sorted(Counter(row["group"] for row in data).values()) == [2, 3]
    assert {(row["group"], "aabbc"[int(row["age"])], "1") for row in data} == {tuple(row.values()) for row in counts}
    assert list(data[0]) == ["age", "group"] and cli("verify", "out").status == 0


@pytest.mark.parametrize("seed", range(6))
def test_no_guess_in_anatomy_beats_one_in_l(release, seed):
    cells = np.random.default_rng(seed).choice([*"abcdefg", ""], 100 + seed).tolist()
    assert release(values(*cells), ANATOMY.replace("l = 2", "l = 4")).status == 0
    for group in classes_of(read_rows("out/share/sensitive.csv"), ["group"]):
        known = [int(row["count"]) for row in group if row["dx"]]
        assert not known or 4 * max(known) <= sum(known)


def test_verify_measures_both_files_of_an_anatomy(release, cli):
    release(values(*"aabb"), ANATOMY)
    rewrite("share/sensitive.csv", lambda lines: [lines[0], "1,a,2\n2,b,2\n"])
    rehash()
    assert "more than 1 in 2" in cli("verify", "out", "--json").json["problems"][0]


@pytest.mark.parametrize(
    ("data", "extra", "status", "message"),
    [
        (values(*"aaab"), "", 1, "Lower l to 1"),
        (
            "id,age,dx\np,1,a\np,1,a\nq,2,b\nr,3,c\n",
            'roles.identifier = ["id"]\ncolumns.id.action = "code"',
            1,
            "several rows",
        ),
        (values(*"aabb"), 'columns.age.hierarchy = "age"', 2, "writes labels"),
        (values(*"aabb"), "privacy.k = 2", 2, 'cannot enforce "k"'),
        ("who,age,dx\np,1,a\np,1,a\nq,2,b\nr,3,c\n", 'roles.person = "who"', 1, "several rows"),
    ],
)
def test_anatomy_refuses_what_it_cannot_promise(release, data, extra, status, message):
    result = release(data, ANATOMY + extra)
    assert (result.status, message in result.err) == (status, True)
