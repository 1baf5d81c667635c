"""Pseudonyms, codes, shifts, masks and pools."""

import hmac
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil

from helpers.support import cohort, cohort_spec, read_rows

VISITS = "who,visit,age,dx,came,left,cost\n" + "".join(
    f"{1001 + at // 2},v{at},{age},{dx},2020-03-{at + 1:02d},2020-03-{at + 9:02d},{10 * at}\n"
    for at, (age, dx) in enumerate(zip([30, 60, 30, 60, 30, 30, 60, 60], "aaaabbcc", strict=True))
)
ROLES = 'roles = {person = "who", identifier = ["visit"], quasi = ["age"], keep = ["came", "left", "*"]}\n'
ROLES += "privacy.k = 2\n"
WIDE = "time = {start = 2000-01-01, end = 2030-01-01}\n"
LINKED = ROLES + "privacy.allow_linked_rows = true\n"


def by_cost(path="out"):
    return sorted(read_rows(f"{path}/share/data.csv"), key=lambda row: int(row["cost"]))


@pytest.mark.parametrize("action", ['"pseudonymize"', '"code"', '"mask"\ncolumns.who.show_last = 1'])
def test_linking_a_persons_rows_is_refused_unless_allowed(release, action):
    refused = release(VISITS, f"{ROLES}columns.who.action = {action}")
    allowed = release(VISITS, f"{LINKED}columns.who.action = {action}", "--json").json

    assert refused.status == 1 and "allow_linked_rows" in refused.err
    assert allowed["linked"] == [{"column": "who", "histories": 4, "unique": 2, "k": 1}]
    assert any("of which fewer than 11 (not shown) are unique" in limit for limit in allowed["guarantee"]["limits"])


def test_histories_that_k_people_share_need_no_permission(release):
    assert release("".join(VISITS.splitlines(True)[:5]), ROLES + 'columns.who.action = "pseudonymize"').status == 0
    assert release(VISITS, ROLES + 'columns.visit.action = "pseudonymize"', "--force").status == 0


def test_an_undeclared_person_column_links_rows_too(release):
    spec = ROLES.replace('person = "who", identifier = [', 'identifier = ["who", ') + 'columns.who.action = "code"'
    assert release(VISITS, spec).status == 1


def test_pseudonyms_and_shifts_link_releases_only_by_choice(release, tmp_path):
    spec = LINKED + WIDE + 'columns = {who.action = "pseudonymize", came.action = "shift", left.action = "shift"}\n'
    release(VISITS, spec)
    (tmp_path / "out").rename("first")
    release(VISITS, spec)
    fresh = by_cost()
    release(VISITS, spec + 'privacy.key_file = "first/private/key.txt"', "--force")
    key = Path("first/private/key.txt").read_bytes()

    assert by_cost() == by_cost("first") and not {row["who"] for row in fresh} & {row["who"] for row in by_cost()}
    assert by_cost()[0]["who"] == "x" + hmac.new(key, b"pseudonym\x001001", "sha256").hexdigest()[:24]
    assert not any(key in path.read_bytes() for part in ("share", "evidence") for path in Path("out", part).iterdir())


def test_random_codes_are_mapped_in_private_alone(release):
    release(VISITS, ROLES + 'columns.visit.action = "code"')
    codes = {row["code"]: row["value"] for row in read_rows("out/private/codes.csv")}
    assert [codes[row["visit"]] for row in by_cost()] == [f"v{at}" for at in range(8)]


def test_a_shift_moves_every_date_and_keeps_a_persons_intervals(release):
    release(
        VISITS, ROLES + WIDE + 'privacy.max_shift_days = 30\ncolumns = {came.action = "shift", left.action = "shift"}'
    )
    shifts = [
        (np.datetime64(row[name]) - np.datetime64("2020-03-01")).astype(int) - at - stay
        for at, row in enumerate(by_cost())
        for name, stay in (("came", 0), ("left", 8))
    ]
    assert all(len(set(shifts[at : at + 4])) == 1 and 0 < shifts[at] <= 30 for at in range(0, 16, 4))


def test_masking_pooling_and_top_coding(release):
    columns = 'came = {action = "mask", show_first = 4}, left = {action = "mask", show_last = 10}, dx.action = "pool"'
    release(VISITS, f"{ROLES}columns = {{{columns}, cost.top = 50}}")
    rows = read_rows("out/share/data.csv")

    assert {(row["came"], row["left"]) for row in rows} == {("2020***", "***")}
    assert Counter(row["dx"] for row in rows) == {"a": 4, "(other)": 4}  # b and c have two rows each, but one person.
    assert Counter(row["cost"] for row in rows)["50+"] == 3


def test_free_text_and_identifiers_are_never_kept_in_silence():
    frame = cohort(0).with_columns(
        c1=pl.format("Seen by the nurse in bed {} today", "row"), c2=pl.format("p{}@example.org", "row")
    )
    spec = cohort_spec({})
    spec["roles"] = spec["roles"] | {"keep": ["c1", "c2", "*"]}
    notes = " ".join(cohortveil.anonymize(frame, spec).summary.notes)
    assert '"c1" is released as written, and looks like free text' in notes and "e-mail" in notes
    assert "cost" not in notes
