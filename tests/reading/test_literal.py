"""With epsilon, one person's cells and answers change nothing in how the others are read or used."""

import datetime
from collections import Counter
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.sources.formats import read_text
from cohortveil.spec.input import Input

EXACT = 1e9
PEOPLE = 60
ROWS = "id,sex,dx\n" + "".join(f"{at},{'FM'[at % 2]},{'ab'[at // 2 % 2]}\n" for at in range(PEOPLE))
_ledgers = count()


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spec(method="laplace", dx=None, epsilon=1e4, cap=1, **more):
    return {
        "roles": {"person": "id", "quasi": ["sex"], "sensitive": ["dx"]},
        "columns": {"sex": {"values": ["F", "M"]}, "dx": dx or {"values": ["a", "b"]}},
        "privacy": {"epsilon": epsilon, "max_rows_per_person": cap, **({"k": 2} if method == "hybrid" else {})},
        "method": {"name": method, **({"grouping": "mondrian"} if method == "hybrid" else {})},
        **more,
    }


def file(text, name="data.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def ask(data, settings, *words, **options):
    settings = settings | {"privacy": settings["privacy"] | {"epsilon": EXACT}}
    ledger = f"{next(_ledgers)}.json"
    return cohortveil.query(data, settings, *(words or ["count"]), ledger=ledger, epsilon=EXACT, **options)


def consent(*records, everyone="research,permit,", **more):
    lines = ["person,purpose,decision,resource", *(f"{at},{everyone}" for at in range(PEOPLE)), *records]
    return {"table": file("\n".join(lines), "consent.csv"), "purpose": "research", **more}


@pytest.mark.parametrize("method", ["laplace", "hybrid", "synthetic"])
@pytest.mark.parametrize(
    ("dx", "usual", "odd"),
    [
        ({"values": ["a", "b"]}, "a", ["NA", "?"]),
        ({"order": ["a", "b"]}, "a", ["zz", "NA"]),
        ({"bounds": [0, 110]}, "40", ["999", ">89", "1e-200"]),
        ({"bounds": [0, 2000], "precision": 3}, "1.250", ['"3,5"']),
    ],
)
def test_an_odd_cell_is_absorbed_and_adds_nothing_to_the_spec(method, dx, usual, odd):
    made = [
        cohortveil.anonymize(
            file("id,sex,dx\n" + "".join(f"{at},F,{cell}\n" for at, cell in enumerate([usual] * PEOPLE + last))),
            spec(method, dx, 5.0),
        )
        for last in ([usual] * len(odd), odd)
    ]
    assert made[0].spec.columns == made[1].spec.columns and made[0].summary.columns[2] == made[1].summary.columns[2]
    assert "" not in made[1].data["dx"]


@pytest.mark.parametrize(("settings", "cell"), [({}, "1.250"), ({"decimal": ","}, "1,25")])
def test_one_decimal_comma_moves_nobody_else(settings, cell):
    rows = "id;sex;dx\n" + "".join(f"{at};F;{cell}\n" for at in range(PEOPLE)) + "x;F;3,5\n"
    made = cohortveil.anonymize(file(rows), spec(dx={"bounds": [0, 2000], "precision": 3, **settings}, epsilon=EXACT))
    assert Counter(made.data["dx"])["1.250"] >= PEOPLE


@pytest.mark.parametrize("listed", [[1, 2], ["1.0", "2.0"]])
@pytest.mark.parametrize("last", [2.5, None])
def test_a_stored_number_is_matched_by_itself(listed, last):
    frame = pl.DataFrame({"id": range(5), "sex": "F", "dx": [1.0, 1.0, 1.0, 2.0, last]})
    assert list(ask(frame, spec(dx={"values": listed}), by="dx").answer.values()) == [3, 1]
    assert ask(frame, spec(dx={"type": "category"}), where="dx=1").answer == 3


def test_a_midnight_and_a_value_label_are_read_cell_by_cell():
    frame = pl.DataFrame({"id": [1, 2], "day": [datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 2, 9)]})
    frame.write_excel("t.xlsx")
    for data in (frame, "t.xlsx"):
        assert read_text(data, Input(literal=True)).cells["day"].to_list() == ["2020-01-01", "2020-01-02 09:00:00"]
    file('field_name,b,c,d,e,f,g,h,i,j,k\nsex,,,radio,,"1, F | 2, M",,,,,\n', "codes.csv")
    labelled = spec(input={"labels": True, "dictionary": "codes.csv"})
    assert ask(file("id,sex,dx\n1,1,a\n2,1,a\n3,2,a\n4,9,a\n"), labelled, by="sex").answer == {"F": 2, "M": 1}


@pytest.mark.parametrize(
    ("text", "key", "stated", "rows"),
    [
        (ROWS + "Source: the ward,,\n", "footer_rows", 0, PEOPLE + 1),
        (ROWS + "Source: the ward,,\n", "footer_rows", 1, PEOPLE),
        ("Our patients\n" + ROWS, "header_line", 2, PEOPLE),
        (ROWS + "Zoë,F,a\n", "encoding", "cp1252", PEOPLE + 1),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_guessed_layout_is_refused_until_it_is_stated(text, key, stated, rows):
    Path("data.csv").write_text(text, encoding="cp1252")
    for run in (ask, cohortveil.anonymize):
        with pytest.raises(BadInput, match=f"set {key} under"):
            run("data.csv", spec())
    assert not list(Path().glob("*.json"))
    assert ask("data.csv", spec(input={key: stated})).answer == rows
    assert cohortveil.anonymize("data.csv", spec(input={key: stated})).data.height == rows


@pytest.mark.parametrize(
    ("header", "bodies"), [("sex,dx", ("F,\n,\n,\nM,a", "F,\n,\n,\n,a")), ("dx", ("a\n\nb", "a\n\n"))]
)
def test_no_value_decides_whether_empty_rows_count(header, bodies):
    columns = {name: settings for name, settings in spec()["columns"].items() if name in header}
    settings = spec(roles={"quasi": ["*"]}, columns=columns)
    first, second = (cohortveil.anonymize(file(f"{header}\n{body}\n"), settings).data.height for body in bodies)
    assert first == second


def test_duplicates_are_dropped_alike_everywhere_or_refused():
    data, dropping = file(ROWS + "1,M,a\n2,F,zz\n2,F,yy\n"), {"input": {"drop_duplicates": True}, "cap": 3}
    for method in ("laplace", "hybrid"):
        with pytest.raises(BadInput, match="whose values repeat"):
            cohortveil.anonymize(data, spec(method, **dropping))
    assert ask(data, spec(cap=3)).answer == PEOPLE + 3
    assert ask(data, spec(**dropping)).answer == ask(data, spec(**dropping, consent=consent())).answer == PEOPLE + 2
    assert cohortveil.anonymize(data, spec("synthetic", **dropping)).before.rows == PEOPLE + 2


def test_spellings_are_folded_against_the_list():
    data = file("id,sex,dx\n1,f,a\n2, F.,A\n3,m,Ab\n4,M,n/a\n")
    assert ask(data, spec(), by="sex").answer == {"F": 2, "M": 2}
    assert ask(data, spec(), where="sex=F").answer == 2
    assert ask(data, spec(input={"fold_case": False}), by="sex").answer == {"F": 0, "M": 1}
    twins = spec(dx={"values": ["a", "A", "ab", "AB", ""], "missing": ["N/A"]})
    assert list(ask(data, twins, by="dx").answer.values()) == [1, 1, 0, 0, 1]
    made = cohortveil.anonymize(data, spec(epsilon=60.0))
    assert Counter(made.data["sex"]) == {"F": 2, "M": 2}


def test_a_ledger_is_blind_to_the_letter_case_of_names():
    other = spec(roles={"person": "ID", "quasi": ["Sex"], "sensitive": ["dx"]}, columns={})
    spent = [cohortveil.query(file(ROWS), each, "count", ledger="book", epsilon=1).spent for each in (spec(), other)]
    assert spent == [1, 2]


def test_a_query_honours_consent_for_the_columns_that_it_uses():
    data = file(ROWS + "stranger,F,a\n")
    settings = spec(consent=consent("0,research,deny,", "2,research,deny,dx"))
    assert ask(data, settings).answer == PEOPLE - 1
    assert ask(data, settings, by="sex").answer == {"F": PEOPLE / 2 - 1, "M": PEOPLE / 2}
    assert ask(data, settings, where="dx!=a").answer == PEOPLE / 2 - 1
    assert sum(ask(data, settings, "histogram", "dx").answer.values()) == PEOPLE - 2
    assert ask(data, spec(consent={"exclude": file("1\n2\n", "list.txt")})).answer == PEOPLE - 1


@pytest.mark.parametrize("partial", ["drop-person", "drop-column"])
def test_one_persons_consent_moves_only_herself(partial):
    for extra in (0, 1):
        data = file(ROWS + "x,F,a\n" * extra)
        narrow = spec(consent=consent("x,research,permit,", everyone="research,permit,sex", partial=partial))
        assert ask(data, narrow).answer == PEOPLE + extra
        assert ask(data, narrow, by="dx").answer == {"a": extra, "b": 0}
        made = cohortveil.anonymize(data, spec("synthetic", consent=consent("x,research,permit,sex", partial=partial)))
        assert made.data.columns == ["sex", "dx"] and made.before.people == PEOPLE


def test_a_query_warns_of_unmatched_refusals_whether_or_not_there_is_one():
    settings = spec(consent=consent("x,research,deny,"))
    absent, present = (ask(file(ROWS + extra), settings).limits for extra in ("", "x,F,a\n"))
    assert absent == present and any("matches nobody" in limit for limit in absent)
    assert not any("matches nobody" in limit for limit in ask("data.csv", spec()).limits)


def test_consent_types_no_cell_of_a_query():
    data = file(ROWS + "1,F,zz\n")
    assert ask(data, spec(dx={"order": ["a", "b"]}, consent=consent())).answer == PEOPLE
    for role in ("keep", "identifier"):
        assert ask(data, spec(roles={"person": "id", role: ["*"]}, columns={}, consent=consent())).answer == PEOPLE


def test_a_literal_release_owes_no_spelling_to_those_left_out():
    frame = pl.DataFrame({"id": range(PEOPLE + 1), "sex": "F", "dx": [1.0] * PEOPLE + [2.5]})
    roles = {"person": "id", "quasi": ["sex"], "keep": ["dx"]}
    settings = {"roles": roles, "privacy": {"k": 2}, "consent": consent(), "input": {"literal": True}}
    assert set(cohortveil.anonymize(frame, settings).data["dx"]) == {"1"}


def test_a_release_that_absorbed_odd_cells_verifies_and_can_be_attacked():
    data = file("id,sex,dx\n" + "".join(f"{at},{'FM'[at % 2]},{at}\n" for at in range(PEOPLE)) + "x,?,>89\ny,f,999\n")
    made = cohortveil.release(data, spec(dx={"bounds": [0, 110]}, epsilon=2.0), "out", report=False)
    assert made.spec.input.literal and cohortveil.verify("out").holds
    assert cohortveil.attack("out", original=data).to_dict()
