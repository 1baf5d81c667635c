"""Where a released column links rows, the classes of those rows together are a history, which k does not cover."""

from collections.abc import Iterator, Sequence

import polars as pl

from cohortveil.check.results import Check, Histories, at_least, at_most
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells

LINKED, UNLINKED = "allow_linked_rows", "unlinked rows"


def list_linking_columns(plan: TablePlan, people_known: bool) -> list[str]:
    """What a mask links can be told only by knowing whose each row is."""
    masks_too = people_known and plan.roles.person is not None
    return [name for name in plan.released_identifiers if masks_too or plan.column(name).action != "mask"]


def measure(classes: pl.Series, person: pl.Series, link: pl.Series, plan: TablePlan) -> Histories:
    rows = pl.DataFrame({"class": classes, "person": person, "link": link})
    if plan.column(link.name).action == "mask":  # At worst, it links each person's rows that share it.
        rows = rows.with_columns(link=pl.concat_str("link", pl.col("person").cast(pl.String), separator=" "))
    # A row with no link is a history by itself.
    rows = rows.with_columns(alone=pl.when(pl.col("link") == "").then(pl.int_range(pl.len())))
    history = pl.col("class").sort().cast(pl.String).str.join(" ").alias("history")
    found = rows.group_by("link", "alone").agg(history, "person").group_by("history")
    sharing = found.agg(links=pl.len(), people=pl.col("person").explode().n_unique())
    links, people = sharing["links"].to_numpy(), sharing["people"].to_numpy()
    return Histories(link.name, int(links.sum()), int((links == 1).sum()), int(min(links.min(), people.min())))


def check(plan: TablePlan, linked: Sequence[Histories], unit: str) -> Iterator[Check]:
    privacy = plan.privacy
    for found in linked if privacy.k and not privacy.allow_linked_rows else ():
        words = f'At least {privacy.k:,} {unit} share each history that "{found.column}" links.'
        yield at_least(LINKED, privacy.k or 1, found.k, words)


def check_facts(plan: TablePlan, file: Cells) -> Iterator[Check]:
    """Crowds are those of one row, so no key may put several rows together. Overall risk allows no waiver of that."""
    asked = plan.privacy.max_overall_risk or not plan.privacy.allow_linked_rows
    for name in list_linking_columns(plan, False) if asked else ():
        repeats = int(file[name].filter(file[name] != "").is_duplicated().sum())
        yield at_most(UNLINKED, 0, repeats, f'"{name}" links no two rows, whose facts together would not be covered.')
