"""The files of a release folder. A stored format, version 1."""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # --help imports this module, and must stay quick.
    from cohortveil.spec import TablePlan

FOLDER_VERSION = 1


DATA = "share/data.csv"
"""The first table, unless the spec gives its name within an extract."""
DICTIONARY = "share/dictionary.md"
"""For the researcher: how each column was changed. It has no figure from the input."""
MANIFEST = "evidence/manifest.json"
"""The SHA-256 of every file and of the input, the software's versions, and the folder's version."""
LOCK = "evidence/.lock"
REPORT = "evidence/report.html"
"""For the privacy officer: the verdict, its limits, risk and loss, with small counts masked."""
SPEC = "evidence/spec.toml"
"""The spec with every column named and every option spelt out."""
SUMMARY = "evidence/summary.json"
"""The exact figures of the release."""
PEOPLE = "private/rows.csv"
"""Each used row's `input_row`, `released_row` and `person`, counted from 1. A suppressed row has no `released_row`."""
SEED = "private/seed.txt"
"""The seed, if one was given."""
SENSITIVE = "share/sensitive.csv"
"""Under `anatomy`, each group's sensitive values."""
ANCESTORS = "evidence/ancestors.json"
"""What hierarchical t was measured by."""
BROADENED = "evidence/broadened.json"
"""For each sensitive fact, the released texts that stand for several values."""
HIERARCHIES = "evidence/hierarchies"
"""A copy of each hierarchy file that was used."""
KEY = "private/key.txt"
"""The key of pseudonyms and shifts. One that starts with `v2-` gives all spellings of an id one pseudonym."""
CODES = "private/codes.csv"
"""The map of random codes."""

# The columns that join the two files of an anatomy release.
GROUP, COUNT = "group", "count"

# The files of the folder that `compare` writes.
COMPARISON = "comparison.json"
COMPARISON_MANIFEST = "manifest.json"
COMPARISON_REPORT = "report.html"
RECOMMENDED = "recommended.toml"
TABLES = "tables"


ATTACKS = "evidence/attacks.json"
"""The exact results of the latest `attack`."""
ATTACK_REPORT = "evidence/attacks.html"
"""The same, masked."""

WEIGHTS = "private/weights.csv"
"""For each released row, in order, how many people of the population it stands for."""

CONSENTED = "private/consent.csv"
"""Who had consented. The checker holds the released people against it."""
SCORES = "private/scores.csv"
"""Each patient's consent score."""
SCORING = "private/scoring.json"
"""What those scores were worked out from."""

LABELS = "private/series/labels.parquet"
"""For each row that a series has released: whose it is, its labels, and fingerprints of the values behind them."""
ANCHORS = "private/series/anchors.parquet"
"""Each patient's anchor, from which a series counts her days."""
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
