import json
import shutil
from collections import Counter, defaultdict
from datetime import date

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.folder.manifest import hashes_under, make_manifest
from cohortveil.methods import by_table

from helpers.cohorts import read_day
from helpers.support import read_rows, table

SPEC = """
roles = {person = "id", identifier = ["name"], quasi = ["age", "sex"], keep = ["seen"]}
columns = {id.action = "pseudonymize", seen.action = "shift"}
time = {start = 2000-01-01, end = 2030-01-01}
[privacy]
k = 4
allow_linked_rows = true
[tables.stays]
file = "stays.csv"
roles = {person = "patient", identifier = ["stay"], quasi = ["days", "ward"], keep = ["start", "mark", "died"]}
columns = {stay.action = "pseudonymize", start.action = "shift", mark.contains = "nothing-identifying"}
[tables.codes]
file = "codes.csv"
roles = {identifier = ["visit"], sensitive = ["dx"], keep = ["tag"]}
columns = {visit.action = "pseudonymize", tag.contains = "nothing-identifying"}
"""


def hospital(folder, seed=0, people=60, spread=40):
    """Synthetic. `mark` and `tag` say whose a row is and which stay's, so that a test can follow them."""
    rng = np.random.default_rng(seed)
    patients, stays, codes = [], [], []
    for n in range(people):
        patients.append((f"P{n}", f"CANARY{n}", 30 + rng.integers(spread), rng.choice(["F", "M"]), "2020-01-01"))
        for _ in range(rng.integers(0, 4)):
            stay, days = 5000 + len(stays), 1 + rng.integers(spread // 2 + 1)
            ward = rng.choice(["a", "b"]) if n % 20 else f"rare{n}"
            stays.append((f"p{n}", stay, days, ward, "2020-01-11", f"{n}/{stay}", int(rng.random() < days / 25)))
            codes += [
                (f"P{n}", f"{stay}.0", rng.choice(["flu", "gout"]), f"{n}/{stay}") for _ in range(rng.integers(3))
            ]
    for name, header, rows in (
        ("patients", "id,name,age,sex,seen", patients),
        ("stays", "patient,stay,days,ward,start,mark,died", stays),
        ("codes", "id,visit,dx,tag", codes),
    ):
        (folder / f"{name}.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.fixture
def linked(cli, tmp_path):
    hospital(tmp_path)

    def call(spec=SPEC, *flags, command="release"):
        (tmp_path / "spec.toml").write_text(spec)
        out = ["--out", "out"] if command in ("release", "compare") else []
        return cli(command, "patients.csv", "--spec", "spec.toml", *out, *flags)

    return call


def shared_rows(folder):
    return [read_rows(folder / "out" / "share" / f"{name}.csv") for name in ("data", "stays", "codes")]


def by_hand(patients, stays, codes, stay_of=lambda row: row["visit"], person_of=lambda row: row["patient"]):
    """The fewest people in a class of joined stays, and how many share each history."""
    own = {row["id"]: (row["age"], row["sex"]) for row in patients}
    counts, classes, history = Counter(map(stay_of, codes)), defaultdict(set), defaultdict(list)
    for row in stays:
        classes[own[person_of(row)], row["days"], row["ward"]].add(person_of(row))
        history[person_of(row)].append((row["days"], row["ward"], counts[row["stay"]]))
    sharing = Counter((own[person], *sorted(history[person])) for person in own)
    return min(map(len, classes.values())), list(sharing.values())


@pytest.mark.parametrize("action", ["pseudonymize", "code"])
def test_the_tables_still_join_and_their_dates_move_together(linked, cli, tmp_path, action):
    done = linked(SPEC.replace("pseudonymize", action), "--json", "--format", "parquet")
    patients, stays, codes = shared_rows(tmp_path)
    seen, by_key = {row["id"]: date.fromisoformat(row["seen"]) for row in patients}, {r["stay"]: r for r in stays}
    assert len(set(seen.values())) > 10
    assert {(date.fromisoformat(row["start"]) - seen[row["patient"]]).days for row in stays} == {10}
    assert all((by_key[r["visit"]]["mark"], by_key[r["visit"]]["patient"]) == (r["tag"], r["id"]) for r in codes)
    assert [len(stays), len(codes)] == [len(read_rows(tmp_path / f"{name}.csv")) for name in ("stays", "codes")]
    assert pl.read_parquet(tmp_path / "out/share/codes.parquet").to_dicts() == codes

    joined_k, sharing = by_hand(patients, stays, codes)
    for found in (done.json["after"]["joined"], cli("verify", "out", "--json").json["joined"]):
        assert (found["k"], found["unique"], found["tables"][1]["joined_k"]) == (1, sharing.count(1), joined_k)
        assert found["tables"][1]["k"] >= 4 > joined_k
        assert found["tables"][2]["joined_with"] == {"data": "id", "stays": "visit"}
    assert "NOT so once the tables are joined" in done.json["guarantee"]["statement"]
    for file in (*(tmp_path / "out/share").iterdir(), *(tmp_path / "out/evidence").iterdir()):
        assert b"CANARY" not in file.read_bytes()
    assert "## `stays.csv`" in (tmp_path / "out/share/dictionary.md").read_text("utf-8")


@pytest.mark.parametrize("seed", range(4))
def test_assess_measures_the_joins_as_their_definitions_do(linked, tmp_path, seed):
    hospital(tmp_path, seed, people=150, spread=1)
    found = linked(SPEC, "--json", command="assess").json["joined"]
    rows = [read_rows(tmp_path / f"{name}.csv") for name in ("patients", "stays", "codes")]
    joined_k, sharing = by_hand(*rows, lambda row: row["visit"][:-2], lambda row: row["patient"].upper())
    assert 0 < found["unique"] == sharing.count(1) < 150
    assert (found["people"], found["k"], found["tables"][1]["joined_k"]) == (150, min(sharing), joined_k)
    assert "first table alone" in linked(command="assess").out


def small(tmp_path, stays, codes=None, k=2):
    spec = {
        "roles": {"person": "id", "quasi": ["sex"]},
        "columns": {"id": {"action": "code"}},
        "privacy": {"k": k},
        "tables": {},
    }
    for name, text in {"stays": stays, **({"codes": codes} if codes else {})}.items():
        (frame := table(text)).write_csv(tmp_path / f"{name}.csv")
        keys = [column for column in frame.columns if column in ("stay", "home")]
        spec["tables"][name] = {
            "file": str(tmp_path / f"{name}.csv"),
            "roles": {"identifier": keys, "quasi": ["ward"] * ("ward" in frame.columns)},
            "columns": {key: {"action": "code"} for key in keys},
        }
    return cohortveil.anonymize(table("id,sex: a,F / b,F / c,M / d,M"), spec)


@pytest.mark.parametrize(
    ("stays", "codes"),
    [
        ("id,ward: a,x / b,y / c,x / d,y", None),  # Each table has k = 2, and each joined row is alone.
        ("id,ward: a,x / c,x / d,x", None),  # b is the woman with no stay.
        ("id,stay: a,1 / a,2 / b,3 / b,4", "id,stay: a,1 / a,2 / b,3 / b,3"),  # Equal counts, nested differently.
        ("id,home: a,1 / b,2 / c,1 / d,3", None),  # a is the woman who lives with a man.
    ],
)
def test_what_only_a_join_singles_out_is_refused(tmp_path, stays, codes):
    with pytest.raises(RuleNotMet, match="share each history across the tables"):
        small(tmp_path, stays, codes)


def test_histories_that_k_people_share_need_no_permission(tmp_path):
    made = small(tmp_path, "id,stay,ward: a,1,x / a,2,y / b,3,x / b,4,y", "id,stay: a,1 / b,3")
    assert (made.after.joined.k, made.tables["codes"].height) == (2, 2)
    assert "in every table, and joins the tables, cannot narrow her below 2" in made.guarantee.statement


@pytest.mark.parametrize(
    "method", ["cluster", "mdav", "zheng", "lattice", "mondrian", "cell-suppression", 'cluster"\nsample = 0.7\n#']
)
def test_a_person_is_in_every_table_or_in_none(linked, cli, tmp_path, method):
    (tmp_path / "no.csv").write_text("person\nP1\nP2\nP3\n")
    spec = SPEC.replace("k = 4", "k = 4\nmax_suppression = 0.2")
    done = linked(f'{spec}[consent]\nexclude = "no.csv"\n[method]\nname = "{method}"', "--json")
    assert done.status == 0, done.err
    there = {int(row["person"][1:]) for row in read_rows(tmp_path / "out/private/rows.csv") if row["released_row"]}
    assert not there & {1, 2, 3}
    for rows, name, mark in zip(shared_rows(tmp_path)[1:], ("stays", "codes"), ("mark", "tag"), strict=True):
        hers = [row[mark] for row in read_rows(tmp_path / f"{name}.csv") if int(row[mark].split("/")[0]) in there]
        assert sorted(row[mark] for row in rows) == sorted(hers)
    classes = defaultdict(set)
    for row in shared_rows(tmp_path)[1]:
        classes[row["days"], row["ward"]].add(row["patient"])
    assert min(map(len, classes.values())) >= 4
    assert done.json["suppressed_people"] in range(method == "lattice", 12)
    assert cli("verify", "out").status == 0
    shutil.rmtree(tmp_path / "out/private")
    assert cli("verify", "out", "--json").json["joined"]["unique"] == done.json["after"]["joined"]["unique"]


@pytest.mark.parametrize("lacking", ["seen", "dx", "age"])
def test_a_column_that_nobody_permits_stops_the_release(linked, tmp_path, lacking):
    every = ["id", "age", "sex", "seen", "stay", "days", "ward", "start", "mark", "died", "visit", "dx", "tag"]
    records = [f"P{n},research,permit,most" for n in range(60)]
    (tmp_path / "consent.csv").write_text("\n".join(["person,purpose,decision,resource", *records]))
    most = [name for name in every if name != lacking]
    done = linked(f'{SPEC}[consent]\ntable = "consent.csv"\npurpose = "research"\nresources.most = {most}')
    assert (done.status, (tmp_path / "out").exists()) == (1, False)
    assert f'covers "{lacking}"' in done.err


@pytest.mark.parametrize("settings", ["", ', seen.action = "pool"'])
def test_a_shifted_date_is_not_true_in_another_table(linked, tmp_path, settings):
    (tmp_path / "stays.csv").write_text((tmp_path / "stays.csv").read_text("utf-8").replace("start", "seen"))
    done = linked(SPEC.replace('"start"', '"seen"').replace(', start.action = "shift"', settings))
    assert (done.status, "stays.columns.seen: holds true dates" in done.err) == (2, True)


def test_a_table_with_no_quasi_identifier_pools_by_the_releases_k(linked, tmp_path):
    rows = [f"P{n},{n},flu,{'rare' if n < 12 else 'usual'}" for n in range(60)]
    (tmp_path / "codes.csv").write_text("\n".join(["id,visit,dx,tag", *rows]))
    assert (
        linked(SPEC.replace("k = 4", "k = 20").replace("{visit.action", '{tag.action = "pool", visit.action')).status
        == 0
    )
    assert {row["tag"] for row in read_rows(tmp_path / "out/share/codes.csv")} == {"usual", "(other)"}


def test_the_report_warns_of_every_table(linked, tmp_path):
    assert linked().status == 0
    before_signing, _, rest = (
        (tmp_path / "out/evidence/report.html").read_text("utf-8").partition("The data, the recipient")
    )
    assert "not once the tables are joined" in before_signing
    assert "can single out rows of stays.csv" in before_signing
    assert "None was named" not in rest
    assert "SHA-256 of the input for codes" in rest


@pytest.mark.parametrize("dropped", ["name", "dx"])
def test_consent_must_cover_the_linked_tables_columns(linked, tmp_path, dropped):
    (tmp_path / "patients.csv").write_text((tmp_path / "patients.csv").read_text("utf-8").replace("name", dropped))
    records = [f"P{n},research,permit,{'' if n else 'basics'}" for n in range(60)] + ["P7,research,deny,dx"]
    (tmp_path / "consent.csv").write_text("\n".join(["person,purpose,decision,resource", *records]))
    consent = '[consent]\ntable = "consent.csv"\npurpose = "research"\nresources.basics = ["id", "age", "sex", "seen"]'
    assert linked(SPEC.replace("name", dropped) + consent).status == 0
    assert {row["person"] for row in read_rows(tmp_path / "out/private/rows.csv")} == {
        f"P{n}" for n in range(1, 60) if n != 7
    }
    assert list(shared_rows(tmp_path)[0][0]) == ["id", "age", "sex", "seen"]


@pytest.mark.parametrize(
    ("file", "column", "value", "complaint"),
    [
        ("share/stays.csv", "days", "77", "stays.csv: Every class"),
        ("share/codes.csv", "id", "x0", "joins a person"),
        ("private/rows-codes.csv", "person", "P999", "one pseudonym"),
    ],
)
def test_verify_measures_the_linked_tables_and_does_not_trust_the_hashes(
    linked, tmp_path, file, column, value, complaint
):
    linked(SPEC, "--no-report")
    cells = pl.read_csv(path := tmp_path / "out" / file, infer_schema=False)
    cells.with_columns(cells[column].scatter(0, value)).write_csv(path)
    (manifest := tmp_path / "out/evidence/manifest.json").unlink()
    manifest.write_bytes(make_manifest(hashes_under(tmp_path / "out", ""), {}))
    assert complaint in " ".join(cohortveil.verify(tmp_path / "out").problems)


def test_the_checker_notices_a_person_left_in_one_table(linked, tmp_path, monkeypatch):
    def lose_one_row(parts, randomness):
        left = {name: np.arange(part.table.rows) >= (name == "codes") for name, part in parts.items()}
        return {name: by_table.run_on(part, left[name], 0, randomness) for name, part in parts.items()}

    monkeypatch.setattr("cohortveil.methods.recoding.recode_parts", lose_one_row)
    done = linked()
    assert (done.status, "has no row in any" in done.err, (tmp_path / "out").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ('id.action = "pseudonymize", ', "", "columns.id.action"),
        ("{stay.action", '{patient.action = "code", stay.action', "tables.stays.columns.patient.action"),
        ("{visit.action", '{stay.action = "code", visit.action', "tables.codes.columns.stay.action"),
        ("k = 4", "k = 4\nl = 2", "privacy.l"),
        ("k = 4", "k = 4\nepsilon = 1.0", "privacy.epsilon"),
        ("[privacy]", 'method.name = "safe-harbor"\n[privacy]', "method.name"),
        ("[privacy]", "method.permute = true\n[privacy]", "method.permute"),
        ("[privacy]", "population.fraction = 0.1\n[privacy]", "population"),
        ('file = "stays.csv"', 'file = "stays.csv"\nmethod.sample = 0.5', "tables.stays.method.sample"),
        ('"days", "ward"', '"days", "wart"', "tables.stays.roles.quasi"),
        ('file = "stays.csv"', 'fil = "stays.csv"', 'Did you mean "file"'),
        ("tables.codes", 'tables."../codes"', "small letters"),
        ("tables.codes", "tables.data", "taken"),
    ],
)
def test_what_linked_tables_cannot_honour_is_refused(linked, tmp_path, old, new, where):
    done = linked(SPEC.replace(old, new))
    assert (done.status, where in done.err, (tmp_path / "out").exists()) == (2, True, False), done.err


def test_a_column_that_one_table_protects_is_not_given_away_by_another(linked, tmp_path):
    def renamed(name, keep):
        hospital(tmp_path)
        (tmp_path / "codes.csv").write_text((tmp_path / "codes.csv").read_text("utf-8").replace("tag", name))
        return linked(SPEC.replace('["tag"]', f'["{keep}"]').replace("tag.contains", f"{name}.contains"), "--force")

    assert renamed("Stay", "Stay").status == renamed("age", "*").status == 2
    assert '"codes" has "age" as written' in renamed("age", "age").out


def test_a_stranger_is_refused_or_left_out_on_request(linked, tmp_path):
    with (tmp_path / "codes.csv").open("a") as file:
        file.write("\nCANARY,1,flu,stranger")
    done = linked()
    assert (done.status, "codes.csv, line" in done.err, "CANARY" in done.err) == (2, True, False)
    assert "lacks their person: 1." in linked(SPEC + "drop_unmatched = true").err
    assert "stranger" not in (tmp_path / "out/share/codes.csv").read_text("utf-8")


def test_no_other_command_ignores_the_linked_tables(linked, cli):
    assert linked(SPEC.replace('"age", "sex"]', '"age"], sensitive = ["sex"]'), "--no-report").status == 0
    for done in (
        cli("infer", "out", "--original", "patients.csv"),
        linked(
            SPEC.replace("k = 4", "epsilon = 1.0\nmax_rows_per_person = 1"),
            "--ledger",
            "l",
            "--epsilon",
            1,
            "count",
            command="query",
        ),
    ):
        assert (done.status, "takes one table" in done.err) == (2, True), done.err
    with pytest.raises(BadInput, match="takes one table"):
        cohortveil.read("patients.csv", "spec.toml")


def test_the_evidence_keeps_a_linked_tables_hierarchy_and_repeats_the_release(linked, cli, tmp_path):
    (tmp_path / "wards.csv").write_text("".join(f"{ward};*\n" for ward in ("a", "b", "rare0", "rare20", "rare40")))
    spec = SPEC.replace("{stay.action", '{ward.hierarchy = "wards.csv", stay.action') + '[method]\nname = "lattice"'
    first = linked(spec, "--json").json
    (tmp_path / "wards.csv").unlink()
    again = cli("release", "patients.csv", "--spec", "out/evidence/spec.toml", "--out", "again", "--json").json
    assert (again["after"]["joined"]["unique"], again["columns"]) == (
        first["after"]["joined"]["unique"],
        first["columns"],
    )


MIMIC = """
[roles]
person = "subject_id"
identifier = ["row_id", "dod_hosp", "dod_ssn"]
quasi = ["gender", "dob"]
keep = ["dod", "expire_flag"]
[columns]
subject_id.action = "pseudonymize"
dod.action = "days"
[privacy]
k = 5
allow_linked_rows = true
[tables.admissions]
file = "{0}/ADMISSIONS.csv"
roles.identifier = ["row_id", "hadm_id", "deathtime", "edregtime", "edouttime", "diagnosis"]
roles.quasi = ["ethnicity", "religion", "marital_status", "insurance", "language"]
roles.sensitive = ["hospital_expire_flag"]
roles.keep = ["*"]
columns.hadm_id.action = "pseudonymize"
columns.admittime.action = "days"
columns.dischtime.action = "days"
[tables.diagnoses]
file = "{0}/DIAGNOSES_ICD.csv"
roles = {{identifier = ["row_id", "hadm_id"], sensitive = ["icd9_code"], keep = ["seq_num"]}}
columns.hadm_id.action = "pseudonymize"
"""


def test_the_mimic_demo_releases_together_and_still_joins(public, cli, tmp_path):
    def joined(*files):
        patients, stays, codes = map(read_rows, files)
        people, stays = {r["subject_id"]: r for r in patients}, {(r["subject_id"], r["hadm_id"]): r for r in stays}
        rows = [people[row["subject_id"]] | stays[row["subject_id"], row["hadm_id"]] | row for row in codes]
        return Counter(
            (r["icd9_code"], r["seq_num"], read_day(r["dod"][:10]) - read_day(r["admittime"][:10])) for r in rows
        )

    folder = public("mimic_demo")
    (tmp_path / "spec.toml").write_text(MIMIC.format(folder.as_posix()))
    formats = [word for kind in ("xlsx", "sav", "dta", "parquet") for word in ("--format", kind)]
    done = cli("release", folder / "PATIENTS.csv", "--spec", "spec.toml", "--out", "out", *formats)
    assert done.status == 0, done.err
    released = joined(*(tmp_path / "out/share" / f"{name}.csv" for name in ("data", "admissions", "diagnoses")))
    assert released == joined(*(folder / f"{name}.csv" for name in ("PATIENTS", "ADMISSIONS", "DIAGNOSES_ICD")))
    assert released.total() == 1761
    assert len(json.loads((tmp_path / "out/evidence/manifest.json").read_text("utf-8"))["linked_sha256"]) == 2
    assert cli("verify", "out").status == 0
