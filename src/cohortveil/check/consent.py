"""Holds the people who went into a release against the list of those who had consented."""

import polars as pl

from cohortveil.check.read import parse
from cohortveil.core.blocks import Read
from cohortveil.core.consent import CONSENTED
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.results import Check
from cohortveil.core.spec import Spec


def checks(read: Read, spec: Spec, people: pl.DataFrame | None) -> list[Check]:
    if spec.consent is None or people is None:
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
