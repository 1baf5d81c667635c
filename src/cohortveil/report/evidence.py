"""Writes what goes with a checked release: the dictionary, evidence/ and the rest of private/."""

import datetime
import json
import platform
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.folder.csv_files import to_csv
from cohortveil.folder.layout import DICTIONARY, MANIFEST, PEOPLE, REPORT, SEED, SPEC, SUMMARY, file_of
from cohortveil.folder.manifest import make_manifest
from cohortveil.folder.publishing import Folder
from cohortveil.methods import guarantee_of
from cohortveil.releases.draft import Draft
from cohortveil.releases.exactness import measure_exactness
from cohortveil.releases.results import Summary
from cohortveil.releases.value_labels import list_value_labels
from cohortveil.report.dictionary import Described, write_dictionary
from cohortveil.runtime import VERSION, announce
from cohortveil.spec import FIRST, Plan
from cohortveil.storage.cells import Cells


def write_draft_evidence(folder: Folder, draft: Draft, summary: Summary, report: bool) -> None:
    announce("Writing the evidence")
    for name, table in draft.tables.items():
        folder.write(file_of(name, PEOPLE), to_csv(Cells.of(table.people())))
    if scoring := draft.consent.scoring:
        l = summary.after.l if draft.guarantee.hides_in_groups else None  # An l that no group protects counts as 1.
        for name, content in scoring.files(l or 1, draft.first.people(), len(draft.first.table.sensitive)).items():
            folder.write(name, content)
    hashes = {name: table.table.origin.sha256 for name, table in draft.tables.items()}
    inputs = {"input_sha256": hashes.pop(FIRST), **({"linked_sha256": hashes} if hashes else {})}
    write_evidence(folder, draft.plan, summary, _describe(draft, summary), inputs, draft.seed, report)


def write_evidence(
    folder: Folder,
    plan: Plan,
    summary: Summary,
    tables: list[Described],
    inputs: Mapping[str, Any],
    seed: int | None,
    report: bool,
) -> None:
    """The manifest comes last, and covers all that is in the folder by then."""
    facts = {
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        **inputs,
        "seeded": summary.seeded,
        "software": {
            "cohortveil": VERSION,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "polars": pl.__version__,
        },
    }
    folder.write(DICTIONARY, write_dictionary(tables, guarantee_of(plan.first), summary.guarantee).encode())
    folder.write(SPEC, plan.to_spec().to_toml().encode())
    folder.write(SUMMARY, json.dumps(summary.to_dict(), indent=2, allow_nan=False).encode() + b"\n")
    if seed is not None:
        folder.write(SEED, f"{seed}\n".encode())
    if report:
        from cohortveil.report.release import render  # jinja2 is slow to import.

        folder.write(REPORT, render(plan, summary, facts, folder.hashes("share/")).encode())
    folder.write(MANIFEST, make_manifest(folder.hashes(), facts))


def _describe(draft: Draft, summary: Summary) -> list[Described]:
    """The summary lists the columns table after table."""
    joined = {table.name: table for table in summary.after.joined.tables} if summary.after.joined else {}
    counted = {table.name: table for table in summary.tables}
    changes, found = iter(summary.columns), []
    for name, part in draft.tables.items():
        columns = [replace(next(changes), name=column) for column in part.table.cells.columns]
        rows, links = counted[name].rows if name != FIRST else summary.after.rows, (joined or counted)[name].joined_with
        labels = list_value_labels(part, draft.plan.first.privacy.k)
        found.append(Described(name, part.plan, columns, rows, links, labels, measure_exactness(part)))
    return found
