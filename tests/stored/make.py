"""Writes one of every stored format into the working folder, from synthetic patients.

Run it with the version whose formats are to be kept, and commit the result beside v1/, which f1ad455 wrote.
What is committed is never written again.
"""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl

import cohortveil

PEOPLE = 60
REVIEW = datetime.date(2099, 1, 1)
ROLES = """\
[roles]
identifier = ["seen"]
person = "patient"
quasi = ["age", "sex", "area"]
sensitive = ["diagnosis"]
keep = ["readmitted"]
"""
SPECS = {
    "plain": ROLES.replace('identifier = ["seen"]\n', "").replace('["readmitted"]', '["readmitted", "seen"]')
    + """
[columns]
patient.action = "pseudonymize"
seen.action = "shift"

[privacy]
k = 5
l = 2

[consent]
table = "consent.csv"
purpose = "research"
study = "consent.toml"

[release]
recipient = "A synthetic registry"
purpose = "Testing stored formats"
""",
    "labels": ROLES + '[columns]\narea.hierarchy = "areas.csv"\n[privacy]\nk = 5\n[method]\nname = "lattice"\n',
    "harbor": ROLES.replace('identifier = ["seen"]\n', "").replace('["readmitted"]', '["readmitted", "seen"]')
    + '[method]\nname = "safe-harbor"\n',
    "private": """\
[roles]
identifier = ["seen", "area", "readmitted"]
person = "patient"
quasi = ["age", "sex"]
sensitive = ["diagnosis"]

[columns]
age.bounds = [18, 100]
sex.values = ["F", "M"]
diagnosis.values = ["asthma", "flu", "gout"]

[privacy]
epsilon = 3.0
max_rows_per_person = 1

[method]
name = "laplace"
""",
    "linked": ROLES
    + """
[columns]
patient.action = "pseudonymize"

[privacy]
k = 5
allow_linked_rows = true

[tables.stays]
file = "stays.csv"
roles.quasi = ["days"]
roles.keep = ["emergency"]
""",
    "trial": ROLES + '[privacy]\nk = 5\n[compare]\nmethods = ["cluster", "mondrian"]\nk = [5]\n',
}
CONSENT = """\
version = 1

[subject]
person = "P0001"

[[policy]]
decision = "permit"
purposes = ["research"]
start = 2020-01-01

[study]
name = "A synthetic registry"
security = "high"
publishes = true
gdpr_like = true
stored = { k = 5, l = 2 }
published = { k = 11, l = 2 }

[preferences]
purpose = { rating = 0.9, weight = 2 }
personal_benefit = { rating = 0.5 }
social_benefit = { rating = 1.0 }
information = { rating = 0.9 }
publication = { rating = 0.6 }
trust = { rating = 0.8 }
"""


def write_inputs():
    rng, ids = np.random.default_rng(0), [f"P{number:04d}" for number in range(1, PEOPLE + 1)]
    patients = {
        "patient": ids,
        "age": rng.integers(20, 95, PEOPLE),
        "sex": rng.choice(["F", "M"], PEOPLE),
        "area": rng.choice(["north", "south", "east", "west"], PEOPLE),
        "diagnosis": rng.choice(["asthma", "flu", "gout"], PEOPLE),
        "readmitted": rng.integers(0, 2, PEOPLE),
        "seen": np.datetime64("2024-01-01") + rng.integers(0, 300, PEOPLE),
    }
    stays = {"patient": ids * 2, "days": rng.integers(1, 9, 2 * PEOPLE), "emergency": rng.integers(0, 2, 2 * PEOPLE)}
    decisions = ["deny" if at % 20 == 19 else "permit" for at in range(PEOPLE)]
    pl.DataFrame(patients).write_csv("patients.csv")
    pl.DataFrame(stays).write_csv("stays.csv")
    pl.DataFrame({"person": ids, "purpose": "research", "decision": decisions}).write_csv("consent.csv")
    Path("areas.csv").write_text("north;upland;*\neast;upland;*\nsouth;lowland;*\nwest;lowland;*\n")
    Path("consent.toml").write_text(CONSENT)
    for name, spec in SPECS.items():
        Path(f"{name}.toml").write_text(spec)


write_inputs()
cohortveil.release("patients.csv", "plain.toml", "plain", register="register.json")
cohortveil.attack("plain", "patients.csv")
cohortveil.release("patients.csv", "private.toml", "private", ledger="ledger.json", epsilon=1, report=False)
cohortveil.query("patients.csv", "private.toml", "count", ledger="ledger.json", epsilon=0.5)
for name in ("linked", "labels", "harbor"):
    cohortveil.release("patients.csv", f"{name}.toml", name, report=False)
for name in ("plain", "linked"):
    cohortveil.sign(name, by="The privacy office", review_by=REVIEW)
cohortveil.compare("patients.csv", "trial.toml", "trial")
Path("score.json").write_text(json.dumps(cohortveil.score_consent("consent.toml").to_dict()["cpiq"], indent=1) + "\n")
for lock in Path().rglob("*.lock"):
    lock.unlink()
