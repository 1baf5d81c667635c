"""Holds the people who went into a release against the list of those who had consented."""

import polars as pl

from cohortveil.check.read import parse
from cohortveil.check.results import Check
from cohortveil.folder.layout import CONSENTED
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import TablePlan
from cohortveil.storage.blocks import Read


def check(read: Read, plan: TablePlan, people: pl.DataFrame | None) -> list[Check]:
    if plan.consent is None or people is None:
        return []
    listed = parse(read(CONSENTED), CONSENTED).frame()
    if "person" not in listed.columns:
        raise RuleNotMet("is damaged.", where=CONSENTED)
    strangers = people.join(listed, on="person", how="anti")["person"].n_unique()
    words = (
        "Everyone who went in is on the release's list of those whom the consent records allowed. "
        "The records themselves were not read again."
    )
    return [Check("consent", 0, strangers, not strangers, words)]
