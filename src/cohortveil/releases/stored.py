"""Reads a release's evidence into its types. What an earlier version did not record is filled in here alone."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from cohortveil.folder.layout import DATA, SPEC, SUMMARY, shared_file
from cohortveil.methods import method_of
from cohortveil.releases.results import Summary
from cohortveil.runtime import BadInput, RuleNotMet
from cohortveil.spec import MethodSpec, Plan
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import read_bytes

_TRUE_IN_VERSION_1 = ("As written.", "Its true value.", "True:")
_LEAK_IN_VERSION_1 = "LEAK"


def read_summary(folder: Path) -> Summary:
    """Raises `RuleNotMet` if it is damaged."""
    try:
        stored = json.loads(read_bytes(folder / SUMMARY))
        if "leaks_with_earlier" not in stored:  # It has these two facts only in its sentences.
            stored["leaks_with_earlier"] = any(_LEAK_IN_VERSION_1 in limit for limit in stored["guarantee"]["limits"])
            for column in stored["columns"]:
                column["true"] = column["change"].startswith(_TRUE_IN_VERSION_1)
        joined = (stored[side].get("joined") or {} for side in ("before", "after"))
        for table in (table for each in (stored, *joined) for table in each.get("tables", ())):
            table.setdefault("file", f"{table['name']}.csv")
        return TypeAdapter(Summary).validate_python(stored)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RuleNotMet("is damaged.", where=SUMMARY) from None


def name_first_file(folder: Path) -> str:
    """The file in share/ that has the first table. The usual one, if the spec cannot tell."""
    try:
        return shared_file(Plan.of(Spec.load(folder / SPEC)).first)
    except BadInput:
        return DATA


def read_plan(folder: Path) -> Plan:
    """With each of its method's options as it was when the release was made."""
    plan = Plan.of(Spec.load(folder / SPEC))
    options = method_of(plan.first).upgrade(plan.first.method.model_dump())
    return plan.with_first(plan.first.model_copy(update={"method": MethodSpec.model_validate(options)}))
