"""The files of a release folder. A stored format, version 1."""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # --help imports this module, and must stay quick.
    from cohortveil.spec import TablePlan

FOLDER_VERSION = 1


DATA = "share/data.csv"
"""The first table, unless the spec gives its name within an extract."""
DICTIONARY = "share/dictionary.md"
MANIFEST = "evidence/manifest.json"
LOCK = "evidence/.lock"
REPORT = "evidence/report.html"
SPEC = "evidence/spec.toml"
SUMMARY = "evidence/summary.json"
PEOPLE = "private/rows.csv"
SEED = "private/seed.txt"
SENSITIVE = "share/sensitive.csv"
ANCESTORS = "evidence/ancestors.json"
BROADENED = "evidence/broadened.json"
"""For each sensitive fact, the released texts that stand for several values."""
HIERARCHIES = "evidence/hierarchies"
KEY = "private/key.txt"
CODES = "private/codes.csv"

# The columns that join the two files of an anatomy release.
GROUP, COUNT = "group", "count"

# The files of the folder that `compare` writes.
COMPARISON = "comparison.json"
COMPARISON_MANIFEST = "manifest.json"
COMPARISON_REPORT = "report.html"
RECOMMENDED = "recommended.toml"
TABLES = "tables"


ATTACKS, ATTACK_REPORT = "evidence/attacks.json", "evidence/attacks.html"

WEIGHTS = "private/weights.csv"
"""For each released row, in order, how many people of the population it stands for."""

CONSENTED = "private/consent.csv"
SCORES = "private/scores.csv"
SCORING = "private/scoring.json"

LABELS = "private/series/labels.parquet"
"""For each row that a series has released: whose it is, its labels, and fingerprints of the values behind them."""
ANCHORS = "private/series/anchors.parquet"
SEEN = "private/series/seen.parquet"
"""What the earlier releases of a series showed: `person`, `table`, `fact`, `value`, and the first `release` that did.

A fact is named by its columns, and has their cells, with tabs between. A class is listed in the same way.
"""
ROWS, LENGTH, CLASS = "(number of rows)", "(length)", "(class)"

_OF_A_TABLE = (LABELS, PEOPLE, CODES, HIERARCHIES, ANCESTORS, BROADENED)


def shared_file(plan: "TablePlan") -> str:
    return f"share/{plan.csv}"


def file_of(table: str, file: str) -> str:
    """Where a table has the file of evidence/ or private/ that a release of it alone would call `file`."""
    path = PurePosixPath(file)
    if f"share/{table}.csv" == DATA:
        return file
    return str(path.with_stem(f"{path.stem}-{table}")) if file.startswith(_OF_A_TABLE) else file
