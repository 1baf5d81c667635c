import pytest

from cohortveil.spec.time import is_birth
from cohortveil.text.glossary import in_english


@pytest.mark.parametrize(
    ("english", "names"),
    [
        ("birth date", ["DOB", "BRTHDTC", "FECHA_NAC", "Fecha de nacimiento", "DTNASC", "date de naissance"]),
        ("birth date", ["DataNascimento", "Geburtsdatum", "GEB_DATUM"]),
        ("patient id", ["PATID", "id_paciente", "Patienten-ID", "identifiant du patient"]),
        ("height", ["Größe", "GROESSE", "taille", "Talla"]),
        ("site id", ["SITEID"]),
    ],
)
def test_names_are_put_into_english(english, names):
    assert {in_english(name) for name in names} == {english}


@pytest.mark.parametrize(
    "name", ["percentage", "dosage", "valid", "resident", "has data", "fall risk", "bp dia", "art start"]
)
def test_english_is_left_alone(name):
    assert in_english(name) == name


def test_a_birth_is_known_by_whole_words():
    assert all(map(is_birth, ["pt_dob", "birth_datetime", "Geburtsdatum", "fecha_nacimiento", "né le", "born"]))
    assert not any(map(is_birth, ["Ergebnisdatum", "dobutamine_start", "newborn_screen_date", "nascent"]))
