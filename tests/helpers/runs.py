"""A release, its register, and what a stopped run leaves."""

from pathlib import Path

import polars as pl

from cohortveil.attacks.register import read_register, registering
from cohortveil.folder.manifest import list_changes, read_hashes

DATA = pl.DataFrame({"who": range(24), "age": [30, 50, 70] * 8, "dx": [f"d{n % 7}" for n in range(24)]})
REGISTER = "books/register.json"


def spec(recipient):
    roles = {"person": "who", "quasi": ["age"], "sensitive": ["dx"]}
    return {"roles": roles, "privacy": {"k": 4}, "release": {"recipient": recipient, "review_by": "2999-01-01"}}


def litter():
    return [path.name for path in Path().rglob(".*")] + [path.name for path in Path().glob("*.replaced-*")]


def holder():
    """Whom the folder is for, once it is known to be whole."""
    if not Path("out").exists():
        return None
    assert list_changes(Path("out"), read_hashes(Path("out"))) == []
    return Path("out/evidence/spec.toml").read_text("utf-8").partition('recipient = "')[2].partition('"')[0]


def entered():
    with registering(REGISTER, Path("elsewhere").resolve()):
        pass
    return [entry.recipient for entry in read_register(REGISTER).releases] if Path(REGISTER).exists() else []
