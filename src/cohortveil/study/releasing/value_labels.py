"""Which value labels of a statistics file the data dictionary may give."""

import re

import numpy as np
import polars as pl

from cohortveil.clinical.direct import direct_identifier
from cohortveil.core.cells import natural_key
from cohortveil.core.results import SMALL_GROUP
from cohortveil.study.releasing.draft import Draft
from cohortveil.table.kinds import name_words

_WHO_OR_WHERE = re.compile(
    r"\b(id|site|cent(re|er)|hospital|facility|clinic|practice|ward|unit|provider|doctor|physician|surgeon|nurse"
    r"|employer|school|zip|zipcode|postcode|postal|city|town|village|county|district|region|area|state|country)s?\b"
)


def value_labels(made: Draft, k: int | None) -> dict[str, dict[str, str]]:
    """By column, the labels of codes that enough people in share/ have. A label tells nothing else of anyone.

    Under noise none is given: which labels exist would be an answer that nobody paid for.
    Nor under Safe Harbor, whose steps were not taken on the labels.
    """
    table, spec = made.table, made.spec
    if not spec.output.value_labels or spec.input.labels or made.recoding.accounts or made.kind == "safe-harbor":
        return {}
    found = {}
    for name, variable in table.source.variables.items():
        if not variable.value_labels or (shown := _codes_shown(made, name)) is None:
            continue
        labels = pl.Series(name, list(variable.value_labels.values()))
        if _WHO_OR_WHERE.search(" ".join(name_words(f"{name} {variable.label}"))) or direct_identifier(
            labels, variable
        ):
            continue  # Such codes hide a name or a place, and their labels would give it.
        kept = np.flatnonzero(made.recoding.groups.kept)
        people = pl.DataFrame({"code": shown.gather(kept), "person": table.person[kept]}).unique()
        counts = people["code"].value_counts().filter(pl.col("count") >= max(k or 1, SMALL_GROUP))
        if codes := [code for code in counts["code"] if code in variable.value_labels]:
            codes.sort(key=lambda code: (natural_key(code) or (), code))
            found[name] = {code: variable.value_labels[code] for code in codes}
    return found


def _codes_shown(made: Draft, name: str) -> pl.Series | None:
    """The column's released cells, where those are still codes. A mean of codes is none."""
    roles, settings = made.spec.roles, made.spec.column(name)
    if name in roles.quasi:
        coded = settings.type in ("category", "ordinal") and name not in made.table.hierarchies
        return made.recoding.columns[name].text if coded else None
    if name not in (*roles.keep, *roles.sensitive) or name in made.recoding.columns:
        return None
    return made.table.cells[name].str.strip_chars()
