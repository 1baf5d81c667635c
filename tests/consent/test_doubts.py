"""A refusal counts unless it is known to be about something else."""

import datetime
import random

import polars as pl
import pytest

import cohortveil
from cohortveil.consent import purposes
from cohortveil.consent.ids import match_entries
from cohortveil.reading.consent import apply_consent, find_allowed_rows
from cohortveil.runtime.errors import BadInput

HEADER = "person,purpose,decision,start,end,resource,researcher"
COLUMNS = ("who", "age", "dx1", "dx2")
TOMORROW = datetime.date.today() + datetime.timedelta(1)


def read(ids, consent, **more):
    frame = pl.DataFrame({"who": ids, "age": "40", "dx1": "I21.0", "dx2": "E11.9"}, dict.fromkeys(COLUMNS, pl.String))
    roles = {"person": "who", "quasi": ["age"], "keep": ["dx1", "dx2", *more.get("derived", ())]}
    return cohortveil.read(frame, {"roles": roles, "privacy": {"k": 1}, "consent": consent, **more})


@pytest.fixture
def apply(tmp_path):
    """Everyone permits everything, and each has one of the denies. Gives those denies whose people went in."""

    def call(denies, **settings):
        ids = [f"p{at}" for at in range(len(denies) + 1)]
        lines = [f"{who},{deny}" for who, deny in zip(ids[1:], denies, strict=True)]
        lines += [f"{who},*,permit,,,," for who in (ids[:1] if settings.get("opt_out") else ids)]
        (tmp_path / "consent.csv").write_text("\n".join([HEADER, *lines]), encoding="utf-8")
        table = read(ids, {"table": str(tmp_path / "consent.csv"), "purpose": "research", **settings})
        call.found = apply_consent(table, table.plan)
        went_in = call.found.table.person_names().to_list()
        assert table.person_names().filter(find_allowed_rows(table, frozenset(COLUMNS[1:]))).to_list() == went_in
        return [deny for who, deny in zip(ids[1:], denies, strict=True) if who in went_in]

    return call


def of_purposes(names):
    return [f'"{name}",deny,,,,' for name in names]


@pytest.mark.parametrize("opt_out", [False, True])
def test_only_a_known_and_different_purpose_leaves_her_in(apply, opt_out):
    doubtful = ["reserach", "Forschung", "研究", "studies", "commercial", "AI training", "HRESH", "marketting", "Q7"]
    doubtful += [
        "marketing; reserach",
        "marketing and data sharing",
        "marketing Forschung",
        "my insurance data",
        "CLINTRL",
        "DUO:0000099",
    ]
    apart = [
        "marketing",
        "Direct Marketing",
        "marketing e-mails",
        "use of my data for advertising",
        "HMARKT; TREAT",
        "billing or insurance",
        "re-contact",
    ]
    assert apply(of_purposes(doubtful + apart), opt_out=opt_out) == of_purposes(apart)
    assert f"not plausible: {len(doubtful)}." in " ".join(apply.found.limits)


def test_no_slip_of_the_hand_makes_a_refusal_harmless():
    rng = random.Random(0)
    for word in ("research", "HRESCH", "HMB", "GRU", "cancer research", "clinical trials", "DUO:0000042", "biobank"):
        for _ in range(60):
            at, letter = rng.randrange(len(word) - 1), rng.choice("abcdefghijklmnopqrstuvwxyz -")
            slip = word[:at] + rng.choice(["", letter, word[at] + letter]) + word[at + 1 :]
            assert not purposes.is_apart(slip, word) and not purposes.is_apart(slip, "research")


@pytest.mark.parametrize(
    ("purpose", "counted", "apart"),
    [
        ("HMB", ["GRU", "DS", "DS-CA", "BIORCH", "NRES", "NCU"], ["POA", "marketing"]),
        ("CLINTRCH", ["BIORCH", "DUO:0000006"], ["POARCH", "fundraising"]),
        ("treatment outcomes study", ["Forschung", "HMB", "treatment"], ["marketing", "billing"]),
        ("marketing study", ["advertising"], ["payment"]),
        ("study 1", ["study 01", "study l", "studie 2", "study 12"], ["Study-2", "marketing"]),
        ("spring campaign", ["marketing", "HMARKT"], []),
    ],
)
def test_what_differs_depends_on_the_purpose(apply, purpose, counted, apart):
    assert apply(of_purposes(counted + apart), purpose=purpose) == of_purposes(apart)


@pytest.mark.parametrize(
    ("researcher", "counted", "apart"),
    [
        ("Cologne University", ["Colgne University", "Universität zu Köln", "industry", "lab B"], []),
        ("lab A", ["lab B;lba A", "Labor B"], ["lab B", "lab B;lab C"]),
        (
            "Organization/lab01",
            ["Organization/lba01", "Organisation/lab01", "Organization/lab1", "Practitioner/x", "lab01"],
            ["Organization/lab02", "Organization/pharma"],
        ),
    ],
)
def test_a_researcher_who_is_not_known_may_be_this_one(apply, researcher, counted, apart):
    denies = [f"research,deny,,,,{name}" for name in counted + apart]
    assert apply(denies, researchers=[researcher]) == denies[len(counted) :]


def test_the_spec_settles_a_doubt_and_lifts_no_refusal(apply):
    apart = ["art project,deny,,,,", "research,deny,,,tissue,", "research,deny,,,,Acme Ltd"]
    counted = ["research,deny,,,,", "research,deny,,,dx1,", "research,deny,,,,our lab", "research,deny,,,tissue;gens,"]
    assert apply(apart + counted, researchers=["our lab"]) == []
    unrelated = ["Art project", "tissue", "Acme Ltd", "research", "dx1", "our lab"]
    assert apply(apart + counted, researchers=["our lab"], unrelated=unrelated) == apart


def test_a_date_that_cannot_be_right_hides_no_refusal(apply):
    later = TOMORROW + datetime.timedelta(30)
    counted = ["2204-03-01,", ",1899-12-30", ",1970-01-01", f"{TOMORROW},"]
    denies = [f"research,deny,{period},," for period in [*counted, f"{later},", ",2020-01-01"]]
    assert apply(denies) == denies[len(counted) :]
    for period in (",31.12.30", "2024-13-45,", "2024-01-01 10:00 EST,", "Mai 2024,"):
        with pytest.raises(BadInput, match="line 2"):
            apply([f"research,deny,{period},,"])


def test_a_time_keeps_its_zone(apply):
    now, hour = datetime.datetime.now(datetime.UTC), datetime.timedelta(hours=1)
    ends = [(now + step * hour).astimezone(datetime.timezone(zone * hour)) for step in (1, -1) for zone in (-11, 13)]
    denies = [f"research,deny,,{end.isoformat(timespec='seconds')},," for end in ends]
    assert apply(denies) == denies[2:]


def test_opt_out_does_not_extend_a_permit_in_other_words(apply):
    permits = ["Forschung,permit,,2020-01-01,,", "research,permit,,2020-01-01,,", "Research.,permit,,,,"]
    assert apply(permits, opt_out=True) == apply(permits, opt_out=True, purpose="biobank") == permits[2:]


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("0012.0", {"12": "same"}),
        ("MRN 12", {"12": "part"}),
        ("MRN-12", {"12": "near"}),
        ("l2", {"12": "near"}),
        ("1-2", {"12": "near"}),
        ("34", {"A34": "near", "B34": "near"}),
        ("a-034", {"A34": "same"}),
        ("C34", {}),
        ("12/A34", {"12": "part", "A34": "part"}),
        ("5067", {"5-067": "near"}),
        ("56-7", {}),
        ("3.000", {"3000": "near"}),
    ],
)
def test_whom_an_entry_may_name(entry, named):
    people = pl.Series(["12", "A34", "B34", "5-067", "3000"])
    pairs = match_entries(pl.Series([entry]), people).unique("person", keep="first")
    assert {people[person]: how for _, person, how in pairs.iter_rows()} == named


def test_a_list_leaves_out_whom_it_may_mean(tmp_path):
    (tmp_path / "list.txt").write_text("1\nMRN-2\n3O\n", "utf-8")
    table = read(["1", "P1", "2", "30", "4"], {"exclude": str(tmp_path / "list.txt")})
    assert apply_consent(table, table.plan).table.person_names().to_list() == ["P1", "4"]
    # A private answer treats P1 alike whether or not 1 is in the table.
    assert find_allowed_rows(table, frozenset(["age"])).tolist() == [False, False, False, False, True]


def test_a_derived_column_needs_a_permit_for_all_its_sources(tmp_path):
    lines = ["1,research,permit,,,age;dx1;dx2,", "2,research,permit,,,age;dx1,", "3,research,permit,,,,"]
    (tmp_path / "consent.csv").write_text("\n".join([HEADER, *lines, "3,research,deny,,,dx2,"]), "utf-8")
    consent = {"table": str(tmp_path / "consent.csv"), "purpose": "research"}
    table = read(["1", "2", "3"], consent, derived={"index": {"charlson": ["dx1", "dx2"], "system": "icd10"}})
    assert find_allowed_rows(table, frozenset(["index"])).tolist() == [True, False, False]


def test_a_withdrawal_names_releases_that_may_hold_her(tmp_path):
    spec = {"roles": {"person": "who", "quasi": ["age"]}, "privacy": {"k": 1}}
    cohortveil.release(pl.DataFrame({"who": ["P-007"], "age": [40]}), spec, tmp_path / "out", report=False)
    found = [cohortveil.find_releases(who, tmp_path).releases[0].status for who in ("p7", "7", "8")]
    assert found == ["released", "unknown", "absent"]
    with pytest.raises(BadInput, match="spreadsheet"):
        cohortveil.find_releases("1.23457E+11", tmp_path)
