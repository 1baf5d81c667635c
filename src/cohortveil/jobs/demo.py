"""The whole job on a generated cohort. Nobody in it is real."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.folder.publishing import require_free
from cohortveil.folder.single_files import write_files
from cohortveil.jobs.release import publish_draft
from cohortveil.releases.draft import draft_release
from cohortveil.releases.release import Release
from cohortveil.spec.spec import Spec

INPUT = "private/synthetic-input.csv"

SPEC = {
    "roles": {
        "identifier": ["visit_id", "name", "phone"],
        "person": "patient_id",
        "quasi": ["birth_date", "sex", "postcode"],
        "facts": ["admitted", "days_in_hospital", "diagnosis", "emergency", "readmitted"],
        "sensitive": ["diagnosis"],
    },
    "columns": {"postcode": {"hierarchy": "zip"}, "diagnosis": {"hierarchy": "icd10"}}
    | {name: {"type": "category"} for name in ("emergency", "readmitted")},
    "privacy": {"k": 11, "knows": 1, "l": 2},
    "task": {"target": "readmitted", "positive": ["1"]},
    "release": {"purpose": "A demonstration on synthetic data. Nobody in it is real."},
}

_SYLLABLES = ["ba", "del", "fi", "gor", "ha", "jun", "ka", "lo", "mir", "nu", "pel", "ri", "sov", "ta", "vel", "zo"]
_POSTCODES = {"02139": 28, "02143": 20, "02446": 16, "01608": 12, "01970": 10, "10027": 8, "05401": 5, "03601": 1}
_DIAGNOSES = {"E11.9": 24, "I50.9": 20, "J18.9": 18, "I21.9": 14, "N17.9": 10, "F32.9": 8, "C34.9": 5, "B20": 1}


def make_visits(people: int = 3000) -> pl.DataFrame:
    """Synthetic hospital visits, the same on every run. Age, stay and diagnosis drive readmission."""
    rng = np.random.default_rng(0)

    def draw(weights: dict[str, int], count: int) -> np.ndarray:
        shares = np.array(list(weights.values()))
        return rng.choice(list(weights), count, p=shares / shares.sum())

    def made_up_name() -> str:
        return " ".join("".join(rng.choice(_SYLLABLES, size)).title() for size in (2, 3))

    years = np.clip(rng.normal(64, 16, people), 19, 99)
    patients = pl.DataFrame(
        {
            "patient_id": [f"SYNTHETIC-{number:06d}" for number in rng.choice(10**6, people, replace=False)],
            "name": [made_up_name() for _ in range(people)],
            "phone": [f"{area}-555-01{line:02d}" for area, line in rng.integers([200, 0], [990, 100], (people, 2))],
            "birth_date": np.datetime64("2024-01-01") - (years * 365.25).astype("timedelta64[D]"),
            "sex": rng.choice(["F", "M"], people),
            "postcode": draw(_POSTCODES, people),
        }
    )
    who = np.repeat(np.arange(people), rng.geometric(0.6, people))
    diagnosis, emergency = draw(_DIAGNOSES, len(who)), rng.random(len(who)) < 0.4
    days = 1 + rng.negative_binomial(2, 1 / (1 + years[who] / 40))
    odds = np.exp(-2.4 + 0.03 * (years[who] - 64) + 0.12 * days + 0.9 * (diagnosis == "I50.9") + 0.5 * emergency)
    visits = patients[who].with_columns(
        admitted=pl.Series(np.datetime64("2024-01-01") + rng.integers(0, 730, len(who)).astype("timedelta64[D]")),
        days_in_hospital=pl.Series(days).scatter(np.flatnonzero(rng.random(len(who)) < 0.02), None),
        diagnosis=pl.Series(diagnosis),
        emergency=pl.Series(emergency.astype(int)),
        readmitted=pl.Series((rng.random(len(who)) < odds / (1 + odds)).astype(int)),
    )
    return visits.sort("admitted", maintain_order=True).select(
        pl.format("V{}", pl.int_range(pl.len()) + 700_001).alias("visit_id"), pl.all()
    )


def write_examples(folder: Path) -> list[Path]:
    """The cohort as one table, and as an extract of two tables at the ends of two quarters."""
    visits = make_visits()
    traits, tables = ["name", "phone", "birth_date", "sex", "postcode"], {folder / "visits.csv": visits}
    for name, end in (("march", date(2025, 3, 31)), ("june", date(2025, 6, 30))):
        so_far = visits.filter(pl.col("admitted") <= end)
        tables[folder / name / "patients.csv"] = so_far.select("patient_id", *traits).unique(maintain_order=True)
        tables[folder / name / "visits.csv"] = so_far.drop(traits)
    write_files({path: table.write_csv() for path, table in tables.items()}, 0o666, False, "Choose another folder.")
    return list(tables)


def demo(out: Path | None, *, force: bool = False, seed: int | None = None) -> Release:
    """With no `out`, the release goes to a new folder in the working one. The cohort is saved too, to try things on."""
    names = (Path("cohortveil-demo" + (f"-{number}" if number > 1 else "")) for number in range(1, 10**6))
    visits, to = make_visits(), require_free(out or next(name for name in names if not name.exists()), force)
    draft = draft_release(visits, Spec.from_dict(SPEC), seed)
    return publish_draft(replace(draft, files=draft.files | {INPUT: visits.write_csv().encode()}), to)
