"""The release report as an argument, its sign-off, and results in a notebook."""

import datetime
import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

import cohortveil

from helpers.pages import text_of
from helpers.small import DATA, SPEC
from helpers.support import cohort

LATER = str(datetime.date.today() + datetime.timedelta(days=365))
HOSTILE = "<img src=x onerror=alert(1)>"
ORDER = [
    *("Before you sign", "The data, the recipient", "Whom we assume attacks", "The threshold, and why", "The method"),
    *("Risk before and after", "Attacks tried", "What the data is still good for", "What this does not cover"),
    *("how to repeat it", "Sign-off"),
]
ROLES = {"quasi": ["age", "sex"], "sensitive": ["flag"], "identifier": ["*"]}
DOMAINS = {"age": {"bounds": [0, 110]}, "sex": {"values": ["F", "M", "X"]}, "flag": {"values": [0, 1]}}
KINDS = {
    "cluster": ({"k": 4}, "The threshold is k = 4", "ε"),
    "anatomy": ({"l": 2}, "The threshold is l = 2", "The threshold is k"),
    "laplace": ({"epsilon": 1.0}, "which values one row had by up to 2.8", "reach it"),
    "synthetic": ({"epsilon": 1.0}, "none is a patient's", "Relabelled"),
    "hybrid": ({"k": 4, "epsilon": 1.0}, "for the noised values alone", "every other patient's record"),
    "noise": ({}, "promises nothing against them", "reach it"),
    "safe-harbor": ({}, "Safe Harbor checklist", "The rule holds"),
}


def report():
    return Path("out/evidence/report.html").read_text("utf-8")


def sign_offs(cli):
    return cli("verify", "out", "--json").json["sign_offs"]


@pytest.fixture
def signed(release, cli):
    release(DATA, SPEC)
    assert cli("sign", "out", "--by", "The privacy office", "--review-by", LATER).status == 0


@pytest.mark.parametrize("method", KINDS)
def test_every_kind_of_release_makes_the_whole_argument(cli, method):
    privacy, said, unsaid = KINDS[method]
    spec = {"roles": ROLES, "columns": DOMAINS if "epsilon" in privacy else {}, "privacy": privacy}
    spec |= {"roles": ROLES | {"sensitive": ["dx"]}} if method == "anatomy" else {}
    made = cohortveil.release(cohort(0, rows=300), spec | {"method": {"name": method}}, "out")
    headings = " | ".join(re.findall(r"<h2[^>]*>(.*?)</h2>", report()))
    assert re.search(".*".join(ORDER), headings)
    text = text_of(report())
    assert said in text and unsaid not in text
    assert "No attacks on this release are recorded" in text and "not for forwarding" in text
    for file in Path("out/share").iterdir():
        assert hashlib.sha256(file.read_bytes()).hexdigest() in text.partition("Sign-off")[2]
    assert made.guarantee.statement in text_of(made._repr_html_())


@pytest.mark.parametrize(
    ("privacy", "k", "short"),
    [({"preset": "public"}, 11, False), ({"preset": "agreement"}, 5, False), ({"preset": "public", "k": 2}, 2, True)],
)
def test_a_preset_gives_k_and_the_report_says_if_the_file_falls_short(cli, privacy, k, short):
    made = cohortveil.release(cohort(0), {"roles": ROLES, "privacy": privacy, "release": {"reason": HOSTILE}}, "out")
    assert made.spec.privacy.k == k
    assert ("falls short of the chosen preset" in report()) == short
    assert HOSTILE in text_of(report()) and "<img" not in report()
    assert cli("verify", "out").status == 0


def test_the_command_in_the_report_repeats_the_release(release, cli):
    release(DATA, SPEC)
    command = re.search(r"<code>cohortveil (release .*?)</code>", report())[1]
    assert cli(*command.replace("DATA", "data.csv").replace("FOLDER", "out").split()).status == 0
    first, again = (sorted(Path(name, "share/data.csv").read_text("utf-8").splitlines()) for name in ("out", "AGAIN"))
    assert first == again


def test_attacks_enter_the_report_and_the_folder_still_verifies(signed, cli):
    for _ in range(2):
        found = cohortveil.attack("out", "data.csv", targets=40, seed=1)
    assert "is recorded" not in report() and report().count("attacks found a leak") == 2
    assert report().count("Not tried") == 1 and "attacks found a leak" in found._repr_html_()
    assert cli("verify", "out").status == 0
    assert "evidence/attacks.json was added since it was signed." in sign_offs(cli)[0]["problems"]
    Path("out/evidence/attacks.html").write_text("No leak.", "utf-8")
    assert cli("verify", "out").status == 1


def test_a_sign_off_covers_the_files_even_without_private(signed, cli):
    shutil.rmtree("out/private")
    assert f"covers the shared files, until {LATER}" in cli("verify", "out").out
    assert "The privacy office" in cohortveil.verify("out")._repr_html_()
    assert len(cli("sign", "out", "--by", "The steward", "--review-by", LATER, "--json").json["sign_offs"]) == 2


def edit_record(**changes):
    record = json.loads(Path("out/evidence/sign-off.json").read_text("utf-8"))
    record["signatures"][0] |= changes
    Path("out/evidence/sign-off.json").write_text(json.dumps(record), "utf-8")


def release_again():
    record = Path("out/evidence/sign-off.json").read_bytes()
    cohortveil.release("data.csv", "spec.toml", "out", force=True)
    Path("out/evidence/sign-off.json").write_bytes(record)


LAPSES = {
    "due for review": (lambda: edit_record(review_by="2020-01-01"), 0),
    "share/data.csv has changed": (release_again, 0),
    "share/data.csv was added": (lambda: edit_record(files={}), 0),
    "is damaged": (
        lambda: Path("out/evidence/sign-off.json").write_text('{"version": 2, "signatures": []}', "utf-8"),
        0,
    ),
    "share/more.csv was added": (lambda: Path("out/share/more.csv").write_text("x", "utf-8"), 1),
    "share/dictionary.md was removed": (lambda: Path("out/share/dictionary.md").unlink(), 1),
    "does not verify": (lambda: Path("out/private/rows.csv").write_text("x", "utf-8"), 1),
}


@pytest.mark.parametrize("why", LAPSES)
def test_a_sign_off_lapses(signed, cli, why):
    LAPSES[why][0]()
    result = cli("verify", "out")
    assert result.status == LAPSES[why][1]
    assert "does NOT cover" in result.out and why in result.out
    assert not sign_offs(cli)[0]["covers"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--by", " ", "--review-by", LATER],
        ["--by", "x"],
        *(["--by", "x", "--review-by", day] for day in ("2020-01-01", "soon")),
    ],
)
def test_a_sign_off_needs_a_name_and_a_day_to_come(release, cli, flags):
    release(DATA, SPEC)
    assert cli("sign", "out", *flags).status == 2
    assert "No sign-off is recorded" in cli("verify", "out").out


def test_a_changed_release_cannot_be_signed(release, cli):
    release(DATA, SPEC)
    Path("out/share/more.csv").write_text("x", "utf-8")
    assert cli("sign", "out", "--by", "x", "--review-by", LATER).status == 1
    assert not Path("out/evidence/sign-off.json").exists()


def test_a_notebook_shows_tables_and_escapes_names(tmp_path):
    frame = cohort(0, rows=200).rename({"sex": HOSTILE})
    spec = {"roles": ROLES | {"quasi": ["age", HOSTILE]}, "privacy": {"k": 4}}
    private = spec | {"privacy": {"epsilon": 1.0}, "columns": {HOSTILE: DOMAINS["sex"]}}
    results = [
        cohortveil.assess(frame, spec),
        cohortveil.anonymize(frame, spec),
        cohortveil.init(frame),
        cohortveil.compare(frame, spec | {"compare": {"methods": ["mondrian"], "k": [4]}}),
        cohortveil.query(frame, private, "count", by=[HOSTILE], ledger=tmp_path / "ledger", epsilon=0.5),
    ]
    for page in (result._repr_html_() for result in results):
        assert "<table" in page and not re.search(r"<(img|script|link)|https?:|\nbody|:root", page)
    assert results[0].subgroups[0]._repr_html_() is None
