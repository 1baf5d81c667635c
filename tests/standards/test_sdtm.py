import re
import tomllib
from datetime import date, timedelta

import polars as pl
import pytest

import cohortveil

AGREEMENT = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.0013, "breach": 0.27}


def trial(people=60):
    """Synthetic. Everyone's headache starts two days before her first dose, and ends on her fifth day."""
    dm, ae, supp = [], [], []
    for n in range(people):
        who, start = f"T-{701 + n % 3}-{1000 + n}", date(2014, 1, 1) + timedelta(9 * n)
        dm.append(("T", "DM", who, str(start), str(701 + n % 3), str(60 + n % 9), "FM"[n % 2], "AB"[n % 4 // 2]))
        for at, term in enumerate(["HEADACHE", f"RARE {n}"]):
            days = (str(start + timedelta(day)) for day in (-2, 4))
            ae.append(("T", "AE", who, str(at + 1), f"typed {term}", term, "NERVOUS", *days))
        for name, value in (("ITT", "Y"), ("RANDDT", str(start)), ("SITEGR", str(701 + n % 3))):
            supp.append(("T", "DM", who, name, value))
    tables = {
        "DM": (dm, "STUDYID DOMAIN USUBJID RFSTDTC SITEID AGE SEX ARM"),
        "AE": (ae, "STUDYID DOMAIN USUBJID AESEQ AETERM AEDECOD AEBODSYS AESTDTC AEENDTC"),
        "SUPPDM": (supp, "STUDYID RDOMAIN USUBJID QNAM QVAL"),
    }
    return {name: pl.DataFrame(rows, header.split(), orient="row") for name, (rows, header) in tables.items()}


def require_no_date_or_site(found):
    for frame in found.tables.values():
        assert not re.search(r"\d{4}-\d\d|\b7[01]\d\b", frame.select(pl.exclude(r"^.*DY$")).write_csv())


def test_a_trial_keeps_its_study_days_and_loses_its_dates_and_sites():
    tables = trial()
    spec = tomllib.loads(cohortveil.init(tables).toml) | {"method": {"effort": "fast"}}
    found = cohortveil.anonymize(tables, spec)
    ae = found.tables["ae"]
    require_no_date_or_site(found)
    assert set(ae.select("AESTDY", "AEENDY", "AESTDTC", "AETERM").rows()) == {("-2", "5", "", "")}
    assert set(ae.select("AEDECOD", "AEBODSYS").rows()) == {("HEADACHE", "NERVOUS"), ("*", "NERVOUS")}
    assert ae["AESEQ"].cast(int).n_unique() == ae.height
    assert set(found.tables["suppdm"].select("QNAM", "QVAL").rows()) == {("ITT", "Y"), ("RANDDT", ""), ("SITEGR", "")}


@pytest.mark.slow
def test_the_pilot_study_keeps_its_common_adverse_events_by_arm(public):
    def count(dm, ae):
        pairs = ae.join(dm, on="USUBJID").group_by("AEDECOD", "ARM").agg(pl.col("USUBJID").n_unique())
        return {(term, arm): patients for term, arm, patients in pairs.rows()}

    folder = public("sdtm")
    spec = tomllib.loads(cohortveil.init(folder).toml) | {
        "privacy": {"k": 2, "max_overall_risk": 0.09},
        "context": AGREEMENT,
    }
    found = cohortveil.anonymize(folder, spec)
    dm, ae = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("dm", "ae"))
    common = ae.group_by("AEDECOD").agg(pl.col("USUBJID").n_unique()).sort("USUBJID", "AEDECOD")["AEDECOD"][-10:]
    released = count(found.data, found.tables["ae"])
    for key, patients in count(dm, ae).items():
        assert key[0] not in common or abs(released.get(key, 0) - patients) <= max(1, 0.05 * patients)
    require_no_date_or_site(found)
