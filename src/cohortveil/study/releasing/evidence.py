"""Writes what goes with a checked release: the dictionary, evidence/ and the rest of private/."""

import datetime
import json
import platform
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.check.manifest import hashes_under, make_manifest
from cohortveil.core.layout import DICTIONARY, MANIFEST, PEOPLE, REPORT, SEED, SPEC, SUMMARY
from cohortveil.core.progress import announce
from cohortveil.core.results import Summary
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells
from cohortveil.core.version import VERSION
from cohortveil.methods import method_of
from cohortveil.report.dictionary import Described, dictionary
from cohortveil.study.folder import Folder
from cohortveil.study.releasing.draft import Draft
from cohortveil.study.releasing.value_labels import value_labels
from cohortveil.table.write import to_csv


def write_draft_evidence(folder: Folder, made: Draft, summary: Summary, report: bool) -> None:
    announce("Writing the evidence")
    folder.write(PEOPLE, to_csv(Cells.of(made.people())))
    for name, content in made.consent.scores(summary, made.people).items():
        folder.write(name, content)
    linked = {name: part.table.source.sha256 for name, part in made.linked.items()}
    inputs = {"input_sha256": made.table.source.sha256, **({"linked_sha256": linked} if linked else {})}
    write_evidence(folder, made.spec, summary, _described(made, summary), inputs, made.seed, report)


def write_evidence(
    folder: Folder,
    spec: Spec,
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
    folder.write(DICTIONARY, dictionary(tables, method_of(spec).synthetic, summary.guarantee).encode())
    folder.write(SPEC, spec.to_toml().encode())
    folder.write(SUMMARY, json.dumps(summary.to_dict(), indent=2, allow_nan=False).encode() + b"\n")
    if seed is not None:
        folder.write(SEED, f"{seed}\n".encode())
    if report:
        from cohortveil.report.html import render  # jinja2 is slow to import.

        folder.write(REPORT, render(spec, summary, facts, hashes_under(folder.path, "share/")).encode())
    folder.write(MANIFEST, make_manifest(folder.path, facts))


def _described(made: Draft, summary: Summary) -> list[Described]:
    """The summary lists the columns table after table."""
    joined = {table.name: table for table in summary.after.joined.tables} if summary.after.joined else {}
    changes, found = iter(summary.columns), []
    for name, part in made.parts.items():
        columns = [replace(next(changes), name=column) for column in part.table.cells.columns]
        rows, links = (joined[name].rows, joined[name].joined_with) if joined else (summary.after.rows, {})
        found.append(Described(name, part.spec, columns, rows, links, value_labels(part, made.spec.privacy.k)))
    return found
