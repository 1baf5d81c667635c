"""The researcher's data dictionary. It says nothing of any patient that the spec and the shared files do not."""

import re
from collections.abc import Iterator, Mapping, Sequence

from cohortveil.guarantees.base import Guarantee
from cohortveil.guarantees.results import Verdict
from cohortveil.releases.exactness import Exactness
from cohortveil.releases.results import ColumnChange
from cohortveil.runtime import Record
from cohortveil.spec import TablePlan, released_columns
from cohortveil.spec.output import STATISTICS_FORMATS
from cohortveil.text.words import listed, percent

_ROLES = {
    "quasi": "quasi-identifier",
    "facts": "fact",
    "sensitive": "sensitive",
    "keep": "kept",
    "identifier": "identifier",
    "person": "person",
}
_SYNTHETIC = (
    "**The data is synthetic: no row is a real patient.** The number of rows is a noisy estimate.",
    "Only some links between columns were kept, and rare values are unreliable. Confirm any finding on the real data.",
)
_TRUNCATED = (
    "Rows near the extract's ends were left out, so each patient is observed for a shorter time. A blank end may lie "
    "past the extract's."
)
_BIASES = (
    "## Biases, and how to analyse it",
    "",
    "- **`*` is not missing at random.** It holds the values that were rare among like patients, and some common ones "
    "that hide them. Dropping those rows loses the unusual patients, most of all in small subgroups. Keep `*` as a "
    "level of its own, and do not impute it as you would a blank.",
    "- **Rare values are undercounted, and common ones a little.** A value's share lies between its exact cells, and "
    "those together with all the broader labels and `*` that could hold it. Try both ends.",
    "- **A value may be exact in one class and broad in another.** Before you compare subgroups, roll every code up to "
    "one level of its hierarchy, and cut ranges at edges that they share.",
    "- **Means and ranges hide the tails.** Spreads, extremes and the share past a threshold are understated. Use a "
    "mean as it is, and do not stretch it; use a range's middle, or a model for interval-censored values.",
    "- **A mean is shared by several rows,** so standard errors may be too small. The effect of an exact column that "
    "is correlated with an averaged one may be overstated. Cluster the errors by class, and confirm a finding that "
    "rests on a rare value or on a p near your threshold with the data's holder.",
)
_MARKUP = re.compile(r"[\\`*~\[\]<&|$^{]|(?<![^\W_])_|_(?![^\W_])")
_LIKE_AN_ADDRESS = re.compile(r"@|//|www\.|\w\.[^\W\d]{2}|:[\w+-]+:", re.IGNORECASE)


class Described(Record):
    """One shared table."""

    name: str
    plan: TablePlan
    columns: Sequence[ColumnChange]
    rows: int
    joined_with: Mapping[str, str]
    value_labels: Mapping[str, Mapping[str, str]]
    exactness: Mapping[str, Exactness]


def write_dictionary(tables: Sequence[Described], guarantee: Guarantee, verdict: Verdict) -> str:
    first, plan = tables[0], tables[0].plan
    files = {table.name: table.plan.csv for table in tables}
    cap = plan.privacy.max_rows_per_person
    lines = [
        "# Data dictionary",
        "",
        f"`{plan.csv}` has {first.rows:,} rows, in UTF-8 with commas. An empty cell is a blank.",
        *(_SYNTHETIC if guarantee.synthetic else _real_rows(plan)),
        *([_TRUNCATED] if any(t.plan.column(name).action == "shift" for t in tables for name in t.plan.dates) else []),
        *([verdict.statement] if guarantee.covers_file else []),
        *([f"At most {cap:,} of each patient's rows went into it."] if cap and plan.roles.person else []),
        *_copies(plan.output.formats),
        *([f"Purpose: {_plain(plan.release.purpose)}"] if plan.release.purpose else []),
        *_columns(first, files),
        *_exactness(first),
    ]
    for table in tables[1:]:
        person = _plain(table.plan.roles.person or "")
        lines += ["", f"## `{table.plan.csv}`", "", f"It has {table.rows:,} rows. The patient is {person}."]
        lines += _columns(table, files)
    return "\n".join(lines) + "\n"


def _copies(formats: Sequence[str]) -> Iterator[str]:
    if formats:
        yield f"Each CSV file is also here as {listed([f'`.{kind}`' for kind in formats])}, with no apostrophe added."
    if set(formats) & set(STATISTICS_FORMATS):
        yield "Where SPSS, Stata or SAS forbids a column's name, it is respelt there, and its label has the name."


def _columns(table: Described, files: Mapping[str, str]) -> Iterator[str]:
    yield from (
        f"Each row finds at most one of `{files[other]}` by {_plain(key)}." for other, key in table.joined_with.items()
    )
    yield from ("", "| Column | Role | Type | What a cell holds |", "|---|---|---|---|")
    for c in table.columns:
        if c.role not in ("identifier", "person") or c.name in released_columns(table.plan):
            yield f"| {_plain(c.name)} | {_ROLES[c.role]} | {c.type or ''} | {_plain(c.change)} |"
    if table.value_labels:
        yield from ("", "The source file labels these codes. Rare codes are not listed.", "")
        yield from ("| Column | Code | Label |", "|---|---|---|")
    for name, labels in table.value_labels.items():
        yield from (f"| {_plain(name)} | {_plain(code)} | {_plain(label)} |" for code, label in labels.items())


def _exactness(table: Described) -> Iterator[str]:
    if not table.exactness:
        return
    yield from ("", "## How much is exact", "")
    yield (
        "These are counted from the cells. A mean looks like any other number, and a code that also names its own "
        "category counts as exact. A fact's blank was blank in the source."
    )
    yield from ("", "| Column | Exact | Broadened | Withheld |", "|---|---|---|---|")
    for name in (column.name for column in table.columns if column.name in table.plan.roles.shared):
        found = table.exactness.get(name, Exactness(1, 0, 0))
        if name in table.plan.roles.keep and (table.plan.column(name).acts or table.plan.column(name).pools_ends):
            continue
        exact = percent(found.exact) + ", or its group's typical value" * found.has_means
        yield f"| {_plain(name)} | {exact} | {percent(found.broadened)} | {percent(found.withheld)} |"
    yield from ("", *_BIASES)


def _real_rows(plan: TablePlan) -> Iterator[str]:
    yield "The rows are in random order. A class is a set of rows with equal quasi-identifiers."
    if plan.roles.person and plan.privacy.max_rows_per_person != 1:
        yield "One patient may have several rows."
    if plan.whole_patients:
        yield (
            "All of a patient's rows have her class's quasi-identifiers. The longest histories were shortened, mostly "
            "from their ends, so numbers of rows are too low, and a patient may have had events that are not here."
        )
    if plan.privacy.max_suppression:
        yield "Some rows may have been left out, so rare groups may be too few."
    if share := (plan.method.model_extra or {}).get("sample"):
        yield f"It is a random sample of {100 * share:.4g}% of the patients."


def _plain(text: str) -> str:
    """Text that a Markdown viewer shows as it is. It must not start a line."""
    return re.sub(r"[^ |\[\]<>()]+|[|\[\]<]", lambda word: _plain_word(word[0]), " ".join(text.split()))


def _plain_word(word: str) -> str:
    """Viewers find addresses and emoji even where they are escaped, but not in code."""
    if not _LIKE_AN_ADDRESS.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
    padded = f" {word} " if "`" in word else word
    return fence + padded + fence
