"""A sign-off shows and records what the top of the report flags."""

import html
import json
import re
from pathlib import Path

import pytest

import cohortveil

from helpers.support import cohort

ROLES = {"quasi": ["age", "sex"], "identifier": ["*"]}
STATED = {"recipient": "The heart study", "purpose": "Readmission", "reason": "Under agreement 12"}
UNATTACKED = "No attacks on this release are recorded."
CASES = {
    "no recipient": {"release": STATED | {"recipient": None}},
    "no purpose": {"release": STATED | {"purpose": None}},
    "no reason": {"release": STATED | {"reason": None}},
    "falls short of the chosen preset": {"privacy": {"preset": "public", "k": 2}},
    "no formal guarantee": {"privacy": {}, "method": {"name": "noise"}},
    "finds a crowd of under": {"roles": ROLES | {"keep": ["cost"]}},
}


def release(changes=None, **options):
    spec = {"roles": ROLES, "privacy": {"k": 4}, "release": STATED} | (changes or {})
    cohortveil.release(cohort(0), spec, "out", **options)


def sign():
    return list(cohortveil.sign("out", by="The privacy office", review_by="2999-01-01").sign_offs[-1].flags)


def in_the_report():
    top = Path("out/evidence/report.html").read_text("utf-8").partition("Before you sign")[2].partition("</section>")[0]
    return [html.unescape(flag) for flag in re.findall("<strong>(.*?)</strong>", top)]


@pytest.mark.parametrize("said", CASES)
def test_a_sign_off_has_the_reports_own_flags(cli, said):
    release(CASES[said])
    flag, last = flags = sign()
    assert (said in flag, last, flags) == (True, UNATTACKED, in_the_report())


def test_flags_are_shown_and_recorded_and_stay_as_they_were_when_it_was_signed(cli):
    release({"roles": ROLES | {"keep": ["cost", "dose"]}, "release": {}})
    before = sign()
    found = cohortveil.attack("out", cohort(0), targets=60, seed=0)
    shown = cli("sign", "out", "--by", "The board", "--review-by", "2999-01-01").out
    flags = in_the_report()
    assert any(f"{sum(attack.leaks for attack in found.attacks)} of " in flag for flag in flags)
    assert UNATTACKED in before and UNATTACKED not in flags
    assert all(flag in text for text in (shown, cli("verify", "out").out) for flag in flags)
    recorded = json.loads(Path("out/evidence/sign-off.json").read_text("utf-8"))["signatures"]
    for signatures in (recorded, cli("verify", "out", "--json").json["sign_offs"]):
        assert [each["flags"] for each in signatures] == [before, flags]


def test_a_release_with_no_report_is_flagged_alike(cli):
    release(CASES["no recipient"], report=False)
    assert sign() == ["The spec names no recipient.", UNATTACKED]


def test_attacks_that_lacked_a_control_are_flagged(cli):
    release({"privacy": {"k": 60}})
    cohortveil.attack("out", cohort(0), targets=5, seed=0)
    flags = sign()
    assert "need a control were not run" in flags[-1] and flags == in_the_report()


def test_a_sign_off_of_version_1_is_not_taken_to_have_had_no_flags(cli):
    release()
    sign()
    (signature,) = json.loads((file := Path("out/evidence/sign-off.json")).read_text("utf-8"))["signatures"]
    del signature["flags"]
    file.write_text(json.dumps({"version": 1, "signatures": [signature]}))
    sign()
    assert [(each.covers, each.flags) for each in cohortveil.verify("out").sign_offs] == [
        (True, None),
        (True, (UNATTACKED,)),
    ]
