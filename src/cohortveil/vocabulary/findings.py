"""A closed list of clinical findings and traits. A column is one only if its whole name and its cells agree on that."""

import re

import polars as pl

from cohortveil.cohort import spaced_name
from cohortveil.spec import ColumnSpec
from cohortveil.text.notation import MONTH_NAME

UNRECOGNIZED = "is not recognized"

# What is known of a patient as a label or a small code. A larger number could be the month, year or age of it.
_LABELS = """
    sex gender race ethnicity ethnic hispanic marital married education occupation employment religion language country
    insurance insurer payer smoker smoking tobacco alcohol pregnant pregnancy flag outcome disposition severity stage
    grade readmit readmitted readmission death died dead deceased alive expired survived mortality emergency elective
    inpatient outpatient icu ventilated ventilation transfusion vaccinated arm specialty allergy complication relapse
    hiv aids diabetes diabetic hypertension asthma copd cancer tumor tumour dementia depression stroke sepsis chf ckd
    cad obesity pneumonia covid hepatitis infection anemia anaemia arthritis epilepsy insulin metformin statin aspirin
"""
_CODES = """
    diagnosis diagnoses diag dx icd icd9 icd10 icd9cm icd10cm snomed condition disease comorbidity symptom cause
    procedure proc cpt hcpcs drg mdc drug medication med rx atc ndc rxnorm loinc treatment therapy
"""
# What an instrument or a laboratory gives, and a neighbour is not told.
_READINGS = """
    pulse hr hrt bp sbp dbp meanbp systolic diastolic pressure temp temperature resp rr spo2 sao2 fio2 pao2 paco2 pafi
    fev1 fvc ef lvef glucose glu hba1c a1c cholesterol chol ldl hdl triglyceride creatinine creat crea egfr gfr bun urea
    urine sodium sod potassium chloride calcium magnesium bicarbonate albumin alb bilirubin bili alt ast alp ggt crp esr
    hemoglobin haemoglobin hgb hb hematocrit hct wbc wblc rbc inr lactate troponin bnp ferritin tsh psa cd4 ph
"""
_SCORES = "pain gcs sofa apache apgar charlson ecog nyha mmse phq"
_MEASUREMENTS = f"{_READINGS} {_SCORES} height weight bmi bsa waist lab dose los"
_AMOUNTS = "cost charge expense payment income salary platelet plt"
_QUALIFIERS = """
    patient pt primary principal secondary main other prior history hx current baseline first last min max mean avg
    median total has is any of in on at type status class category group code description desc score index level
    result value count rate test serum blood fasting body medical admission discharge kg g lb cm mg dl
    ml l mmol mmhg bpm pct percent c f usd ccs apr illness risk
"""
_PHRASES = {
    r"\b(length of stay|los|(days|time) in hospital|hospital days|stay days)( (in )?days)?\b": "los",
    r"\b(admission|admit|visit|encounter|discharge) (type|source|status|disposition)( id)?\b": "disposition code",
    r"\btype of admission\b|\bhospital (death|mortality|outcome)\b": "outcome",
    r"\bheight m\b": "height",
    r"\b(heart|respiratory) rate\b|\boxygen saturation\b": "pulse",
    r"\b(heart (failure|disease)|vital status)\b": "outcome",
    r"\bviral load\b": "platelet",
    r"^(n|num|number)( of)? (?=.*(s|patient|emergency)$)((prior )?(visits|admissions|stays)$)?": "lab ",
    r" \d\d ?(d|days?)$": "",
}
_STATES = """
    al ak az ar ca co ct de dc fl ga hi id il in ia ks ky la me md ma mi mn ms mo mt ne nv nh nj nm ny nc nd oh ok or pa
    pr ri sc sd tn tx ut vt va wa wv wi wy
"""
_SEXES = r"(?i)^(m|f|male|female|man|woman)$"
_ICD10 = r"^[A-Z]\d\d(\.\d[\dX]{0,2}[A-Z]?)?$"
_TIMES = (
    rf"(?i)\b{MONTH_NAME}\b|\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b|\b(spring|summer|autumn|winter)\b"
    r"|^(q[1-4]|h[12]|wk?\d\d?|\d\d?[-/]\d\d?)$|\b(week|quarter|day|month) ?\d|\b(19|20)\d\d(\b|[qwmh]\d)"
    r"|\b(9\d|1[01]\d) ?(y|yo|yrs?|years?)\b"
)
_GREAT_AGE = r"(?i)\baged?[ :]*(9\d|1[01]\d)\b|\b(9\d|1[01]\d)[- ]?(yo|y/o|yrs?|years?)\b"
_DAY_IN_WORDS = rf"(?i)[a-z] (\d\d?/\d\d?|\d\d? {MONTH_NAME}|{MONTH_NAME} \d\d?)\b"
_SMALL_CODE, _LISTED_CODE, _LONGEST_STAY, _LARGEST_MEASUREMENT = 9, 999, 999, 9999
_YEARS = r"^(19|20)\d\d([01]\d|\.\d+)?$"


def object_to_finding(filled: pl.Series, settings: ColumnSpec) -> str | None:
    """Why these trimmed, filled cells are not known to be a finding or a trait; None if they are."""
    values = filled.unique()
    words = ["icd"] if settings.hierarchy in ("icd9", "icd10") else _split_name(filled.name)
    if _speak_for_themselves(values, words):
        return None
    subjects = {"label": _LABELS, "code": _CODES, "measurement": _MEASUREMENTS, "amount": _AMOUNTS}
    kinds = [next((kind for kind, known in subjects.items() if _is_among(word, known)), None) for word in words]
    if not any(kinds) or not all(kind or _is_among(word, _QUALIFIERS) for word, kind in zip(words, kinds, strict=True)):
        return UNRECOGNIZED
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
    labels, numbers = values.filter(numbers.is_null()), numbers.drop_nulls().abs()
    if "icd" not in words and labels.str.contains(_TIMES).sum() > len(labels) / 2:
        return "has labels that look like parts of dates, or ages"
    if labels.str.contains(f"{_GREAT_AGE}|{_DAY_IN_WORDS}").any():
        return "has a label that may give a day, or an age over 89"
    if values.str.contains(_YEARS).sum() > max(len(numbers) / 2, 1) and "amount" not in kinds:
        return "has numbers that look like years"
    if "amount" in kinds or "code" in kinds:
        return None
    if "measurement" in kinds:
        too_large = (numbers > (_LONGEST_STAY if "los" in words else _LARGEST_MEASUREMENT)).sum() > len(numbers) / 2
    else:
        too_large = (numbers > (_LISTED_CODE if "code" in words else _SMALL_CODE)).any()
    return "has numbers that its name does not explain, which may be dates or ages" if too_large else None


def names_a_reading(name: str) -> bool:
    """Whether the whole name is that of a vital sign or a laboratory's result."""
    for spelling in (name, "" if re.search(r"\d", name) else spaced_name(name)):
        words = [word for word in _split_name(spelling) if not _is_among(word, _QUALIFIERS)]
        if words and all(_is_among(word, f"{_READINGS} platelet plt") for word in words):
            return True
    return False


def _speak_for_themselves(values: pl.Series, words: list[str]) -> bool:
    return (
        values.str.contains(_SEXES).all()
        or (values.str.contains(_ICD10).all() and values.str.contains(".", literal=True).any())
        or ("state" in words and values.str.to_lowercase().is_in(_STATES.split()).all())
    )


def _split_name(name: str) -> list[str]:
    """A last small number, as in `diag_2`, only tells such columns apart."""
    spaced = " ".join(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{3})(?=[A-Z])", " ", name).lower().split())
    for phrase, word in _PHRASES.items():
        spaced = re.sub(phrase, word, spaced)
    return re.sub(r" \d\d?$", "", spaced).split()


def _is_among(word: str, known: str) -> bool:
    return not {word, word.removesuffix("s"), re.sub(r"\d\d?$", "", word)}.isdisjoint(known.split())
