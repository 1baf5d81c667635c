"""What `init` and the guards on globs make of a column."""

import tomllib

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.cohort import Variable
from cohortveil.proposal.signs import Profile
from cohortveil.proposal.traits import choose_quasi
from cohortveil.vocabulary.systems import is_loinc, is_snomed

ROWS = 200
RNG = np.random.default_rng(0)
BASE = pl.DataFrame({"age": RNG.integers(20, 80, ROWS), "sex": RNG.choice(["F", "M"], ROWS)})
BIRTHS = pl.Series(np.datetime64("1935-01-01") + RNG.integers(0, 24_000, ROWS))
EVENTS = pl.Series(np.datetime64("2019-01-01") + RNG.integers(0, 900, ROWS))
TYPED_IN = [f"ask {word} next door" for word in ("Zwelakhe", "Quillon", "Ysolde")]


def roles(frame):
    return {column.name: "+".join(column.roles) for column in cohortveil.init(frame).columns}


def drawn(*choices):
    return pl.Series(np.random.default_rng(len(choices)).choice(choices, ROWS))


@pytest.mark.parametrize(
    "names",
    [
        "id_paciente SEXO Edad estado_civil fecha_nacimiento apellidos fecha_ingreso municipio diagnóstico",
        "PACIENTE CS_SEXO NU_IDADE ESTCIV DTNASC NM_MAE DT_INTERNA CODMUNRES CID10",
        "N°_patient Sexe Âge état_civil né_le Prénom date_entrée commune diagnostic_principal",
        "PatientenNr Geschlecht Alter Familienstand Geburtsdatum Nachname Aufnahmedatum Gemeinde Hauptdiagnose",
    ],
)
def test_a_table_is_understood_in_its_own_language(names):
    cells = [
        pl.int_range(ROWS, eager=True),
        drawn(1, 2),
        BASE["age"],
        drawn(1, 2, 3, 4),
        BIRTHS.dt.to_string("%d%m%Y"),
        drawn("Abe", "Ode", "Ulu"),
        EVENTS.dt.to_string("%d.%m.%Y"),
        drawn(*range(120010, 120019)),
        drawn("I219", "J189", "E119", "C509", "N390"),
    ]
    found = roles(pl.DataFrame(dict(zip(names.split(), cells, strict=True))))
    assert [*found.values()] == ["person", *["quasi"] * 4, "identifier", "facts", "facts", "sensitive+facts"]


def test_labels_say_what_a_name_does_not():
    variables = {
        "V1": Variable("Gender"),
        "V2": Variable(value_labels={"1": "Verheiratet", "2": "Ledig"}),
        "V3": Variable("Sexo de la pareja"),
        "V4": Variable("Gestational age"),
    }
    profiles = [Profile.of(drawn("1", "2").alias(name), variable) for name, variable in variables.items()]
    assert {name: trait.kind for name, trait in choose_quasi(profiles).items()} == {"V1": "sex", "V2": "marital"}


def test_no_unrelated_column_stands_in_for_a_quasi_identifier():
    frame = pl.DataFrame({"kjonn": drawn(1, 2), "level": "M", "x": drawn(99213, 99214, 99215), "age_unit": "y"})
    proposal = cohortveil.init(frame)
    assert all(column.role == "facts" for column in proposal.columns)
    assert any("No quasi-identifier was found. Which" in note for note in proposal.notes)
    with pytest.raises(cohortveil.BadInput, match="no column is a quasi-identifier"):
        cohortveil.anonymize(frame, tomllib.loads(proposal.toml))
    assert any("the patient's sex" in note for note in cohortveil.init(frame.with_columns(BASE["age"])).notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("month_of_birth", drawn(*range(1, 13))),
        ("Geburtstag", drawn(*range(1, 29))),
        ("birthday", drawn(*range(1, 29))),
        ("mes_nac", drawn("enero", "marzo", "mayo")),
        ("hhid", drawn(*range(40))),
        ("n° ménage", drawn(*range(40))),
        ("Telefonnummer", drawn(*range(5_550_100, 5_550_104))),
        ("sobrenome", drawn("Abe", "Ode", "Ulu")),
    ],
)
def test_neither_init_nor_a_glob_releases(name, cells):
    frame = BASE.with_columns(cells.alias(name))
    assert roles(frame)[name] == "identifier"
    with pytest.raises(cohortveil.BadInput, match=f'"{name}" looks like'):
        cohortveil.anonymize(frame, {"roles": {"quasi": ["age", "sex"], "keep": ["*"]}, "privacy": {"k": 2}})


def test_sparse_ids_staff_and_copies_are_left_out():
    homes = drawn(*range(40))
    frame = BASE.with_columns(
        c1=pl.when(pl.int_range(ROWS) % 5 == 0).then(pl.Series(RNG.permutation(900)[:ROWS])),
        family_id=homes,
        c2=homes * 7 % 41,
        Arzt=drawn("Abe", "Ode", "Ulu"),
        household_size=drawn(1, 2, 3, 4),
    )
    assert [name for name, role in roles(frame).items() if role == "identifier"] == ["c1", "family_id", "c2", "Arzt"]


def test_long_codes_are_facts_and_never_averaged():
    assert is_snomed("44054006") and is_loinc("2093-3") and not (is_snomed("44054007") or is_loinc("2093-4"))
    frame = BASE.with_columns(
        c1=drawn(*filter(is_snomed, map(str, range(195_660_000, 195_690_000)))),
        c2=drawn("2093-3", "2085-9", "1920-8", "8302-2", "2089-1"),
        rxnorm=drawn(*range(1_049_221, 1_049_251)),
        drug_concept_id=pl.int_range(ROWS) + 40_163_000,
        block=drawn(*range(33)),
    )
    assert all((c.role, c.settings) == ("facts", {"type": "category"}) for c in cohortveil.init(frame).columns[2:])


@pytest.mark.parametrize(
    ("name", "common"),
    [("outcome", ["alive"]), ("disease", ["flu", "gout"]), ("race", ["a", "b"]), ("age_band", ["20-39", "40-59"])],
)
def test_typed_in_text_is_never_shared_whatever_the_role(name, common):
    typed = [f"{at + 90} {text}" for at, text in enumerate(TYPED_IN[: len(common) + 1])]
    frame = BASE.select("sex", pl.Series(name, [*typed, *drawn(*common)[len(typed) :]]))
    proposal = cohortveil.init(frame)
    assert "next door" not in proposal.toml + cohortveil.anonymize(frame, tomllib.loads(proposal.toml)).data.write_csv()


def test_one_column_of_dates_shows_the_order_of_another_and_periods_go():
    frame = BASE.with_columns(
        admitted=EVENTS.dt.to_string("%d/%m/%Y"),
        seen=drawn("01/02/2022", "03/04/2022", "05/06/2022"),
        billing_month=drawn(*range(1, 13)),
    )
    seen, month = cohortveil.init(frame).columns[3:]
    assert seen.settings["format"] == "%d/%m/%Y" and month.undecided


@pytest.mark.parametrize(("name", "form"), [("c1", "%Y-%m-%d"), ("birth", "%Y-%m")])
def test_unnamed_and_partial_births_give_the_age_in_days(name, form):
    frame = BASE.select("sex", BIRTHS.dt.to_string(form).alias(name), admitted=EVENTS)
    data = cohortveil.anonymize(frame, tomllib.loads(cohortveil.init(frame).toml)).data
    assert data[name].cast(float).max() < -6000 and set(data["admitted"].cast(float)) == {0}


@pytest.mark.slow
def numbers(low, high):
    return pl.Series(np.random.default_rng(high).integers(low, high + 1, ROWS))


BIRTHDAY = {"year_of_birth": numbers(1940, 1990), "month_of_birth": numbers(1, 12), "day_of_birth": numbers(1, 28)}
REFERRALS = pl.Series([*TYPED_IN, *drawn("ED", "GP", "clinic")[len(TYPED_IN) :]])


@pytest.mark.parametrize(
    ("columns", "quasi", "hidden"),
    [
        (
            {"person_id": pl.int_range(ROWS, eager=True), "gender_concept_id": drawn(8507, 8532)} | BIRTHDAY,
            "gender_concept_id year_of_birth",
            "month_of_birth day_of_birth",
        ),
        ({"Sex": BASE["sex"], "Age": BASE["age"], "block": numbers(1, 40), "hh": numbers(1, 15)}, "Sex Age", "hh"),
        ({"SEXO": drawn(1, 2), "IDADE": BASE["age"], "RACACOR": drawn(1, 2, 3, 4)}, "SEXO IDADE RACACOR", ""),
        (BASE.to_dict() | {"referral": REFERRALS}, "age sex", "Zwelakhe Quillon Ysolde"),
        pytest.param(None, "RIAGENDR RIDAGEYR RIDRETH1", "SEQN", marks=pytest.mark.slow),
    ],
    ids=["a birthday in parts", "households", "Portuguese", "typed-in names", "NHANES"],
)
def test_tables_that_are_easy_to_misjudge(public, columns, quasi, hidden):
    data = pl.DataFrame(columns) if columns else public("nhanes/DEMO_C.xpt.gz")
    spec = tomllib.loads(cohortveil.init(data).toml)
    assert set(quasi.split()) <= set(spec["roles"]["quasi"]) and not spec["roles"]["keep"]
    written = cohortveil.anonymize(data, spec).data.write_csv()
    assert not any(word in written for word in hidden.split())
