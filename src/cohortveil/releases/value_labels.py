"""Which value labels of a statistics file the data dictionary may give."""

import re

import numpy as np
import polars as pl

from cohortveil.cohort import name_words
from cohortveil.methods import guarantee_of
from cohortveil.releases.draft import TableDraft
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.notation import natural_key
from cohortveil.vocabulary.direct import direct_identifier

_WHO_OR_WHERE = re.compile(
    r"\b(id|site|cent(re|er)|hospital|facility|clinic|practice|ward|unit|provider|doctor|physician|surgeon|nurse"
    r"|employer|school|zip|zipcode|postcode|postal|city|town|village|county|district|region|area|state|country)s?\b"
)


def list_value_labels(draft: TableDraft, k: int | None) -> dict[str, dict[str, str]]:
    """By column, the labels of codes that enough people in share/ have. A label tells nothing else of anyone.

    Under noise none is given: which labels exist would be an answer that nobody paid for.
    Nor under Safe Harbor, whose steps were not taken on the labels.
    """
    table, plan = draft.table, draft.plan
    wanted = plan.output.value_labels and not plan.input.labels
    if not wanted or draft.recoding.accounts or guarantee_of(plan).cuts_identifiers:
        return {}
    found = {}
    for name, variable in table.origin.variables.items():
        if not variable.value_labels or (shown := _codes_shown(draft, name)) is None:
            continue
        labels = pl.Series(name, list(variable.value_labels.values()))
        if _WHO_OR_WHERE.search(" ".join(name_words(f"{name} {variable.label}"))) or direct_identifier(
            labels, variable
        ):
            continue  # Such codes hide a name or a place, and their labels would give it.
        kept = np.flatnonzero(draft.recoding.groups.kept)
        people = pl.DataFrame({"code": shown.gather(kept), "person": table.person[kept]}).unique()
        counts = people["code"].value_counts().filter(pl.col("count") >= max(k or 1, SMALL_GROUP))
        if codes := [code for code in counts["code"] if code in variable.value_labels]:
            codes.sort(key=lambda code: (natural_key(code) or (), code))
            found[name] = {code: variable.value_labels[code] for code in codes}
    return found


def _codes_shown(draft: TableDraft, name: str) -> pl.Series | None:
    """The column's released cells, where those are still codes. A mean of codes is none."""
    roles, settings = draft.plan.roles, draft.plan.column(name)
    if name in (*roles.quasi, *roles.facts):
        coded = settings.type in ("category", "ordinal") and name not in draft.table.hierarchies
        return draft.recoding.columns[name].text if coded else None
    if name not in (*roles.keep, *roles.sensitive) or name in draft.recoding.columns:
        return None
    return draft.table.cells[name].str.strip_chars()
