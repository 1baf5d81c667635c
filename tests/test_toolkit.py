"""Anatomy, permutation, sampling, cell suppression, noise and the column actions."""

import hmac
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import QUASI, classes_of, cohort, cohort_spec, read_rows, table, with_people
from test_methods import GROUPING, run
from test_verify import rehash, rewrite

import cohortveil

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


def test_permutation_keeps_each_classs_values_and_moves_them_between_rows():
    frame = cohort(0, rows=300)
    rows = run("mondrian", frame, {"l": 2}, ["dx", "flag"], permute=True).data.join(frame, on="row").to_dicts()
    for group in classes_of(rows, QUASI):
        assert Counter((r["dx"], r["flag"]) for r in group) == Counter((r["dx_right"], r["flag_right"]) for r in group)
    assert sum(row["dx"] != row["dx_right"] for row in rows) > 100


def test_sampling_draws_whole_people_afresh_and_the_rule_holds_in_the_sample(tmp_path):
    frame = cohort(0, rows=400)
    first, second = (cohortveil.release(frame, cohort_spec({}, sample=0.5), tmp_path / name) for name in "ab")
    drawn = Counter(row["who"] for row in with_people(first.data, frame))

    assert len(drawn) == round(frame["who"].n_unique() / 2) and drawn.items() <= Counter(frame["who"]).items()
    assert (first.before.rows, first.suppressed_rows, first.summary.unsampled_rows) == (400, 0, 400 - drawn.total())
    assert set(first.data["row"]) != set(second.data["row"]) and cohortveil.verify(tmp_path / "a").k >= 4


def test_cell_suppression_hides_only_what_it_must():
    frame = table("sex,age: F,40 / F,40 / M,51 / M,52")
    spec = {"roles": {"quasi": ["*"]}, "privacy": {"k": 2}, "method": {"name": "cell-suppression"}}
    assert sorted(cohortveil.anonymize(frame, spec).data.rows()) == [("F", "40")] * 2 + [("M", "*")] * 2


def test_one_leftover_row_does_not_hide_a_whole_large_class():
    spec = {"roles": {"quasi": ["*"]}, "privacy": {"k": 5}, "method": {"name": "cell-suppression"}}
    made = cohortveil.anonymize(pl.DataFrame({"sex": ["F"] * 500 + ["M"]}), spec)
    assert Counter(made.data["sex"]) == {"F": 495, "*": 6}


def test_plain_noise_claims_nothing_and_no_seed_fixes_it(release):
    frame = pl.DataFrame({"x": np.arange(4000), "row": np.random.default_rng(0).permutation(4000)})
    spec = {"roles": {"quasi": ["x"], "keep": ["row"]}, "method": {"name": "noise", "scale": 0.1}}
    first, second = (cohortveil.anonymize(frame, spec, seed=1) for _ in range(2))

    assert first.guarantee.kind == "noise" and first.loss == pytest.approx(0.01, rel=0.2)
    assert first.data["row"].equals(second.data["row"]) and not first.data["x"].equals(second.data["x"])
    assert release("x\n1\n2\n", 'roles.quasi = ["x"]\nmethod.name = "noise"').out.startswith("No formal guarantee.")


@pytest.mark.parametrize("name", GROUPING)
def test_a_limit_on_average_risk(name):
    frame = cohort(2, rows=150)
    groups = classes_of(with_people(run(name, frame, {"max_average_risk": 0.07}).data, frame), QUASI)
    assert sum(len(group) / len({row["who"] for row in group}) for group in groups) / 150 <= 0.07
    assert len(groups) > 1


VISITS = "who,visit,age,dx,came,left,cost\n" + "".join(
    f"{1001 + at // 2},v{at},{age},{dx},2020-03-{at + 1:02d},2020-03-{at + 9:02d},{10 * at}\n"
    for at, (age, dx) in enumerate(zip([30, 60, 30, 60, 30, 30, 60, 60], "aaaabbcc", strict=True))
)
ROLES = 'roles = {person = "who", identifier = ["visit"], quasi = ["age"], keep = ["came", "left", "*"]}\n'
ROLES += "privacy.k = 2\n"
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
    spec = LINKED + 'columns = {who.action = "pseudonymize", came.action = "shift"}\n'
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
    release(VISITS, ROLES + 'privacy.max_shift_days = 30\ncolumns = {came.action = "shift", left.action = "shift"}')
    shifts = [
        (np.datetime64(row[name]) - np.datetime64("2020-03-01")).astype(int) - at - stay
        for at, row in enumerate(by_cost())
        for name, stay in (("came", 0), ("left", 8))
    ]
    assert all(len(set(shifts[at : at + 4])) == 1 and 0 < abs(shifts[at]) <= 30 for at in range(0, 16, 4))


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
