"""`assess`, `release` and `verify` on Spark."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cohortveil.check.read import parse
from cohortveil.core.blocks import Content, sha256
from cohortveil.core.errors import CannotRun, RuleNotMet, quoted
from cohortveil.core.files import local_path, read_blocks
from cohortveil.core.layout import DATA, FIRST
from cohortveil.core.progress import announce
from cohortveil.core.results import Assessment
from cohortveil.core.spec import Spec, locate
from cohortveil.core.store import Cells
from cohortveil.methods import method_of
from cohortveil.report.dictionary import Described
from cohortveil.spark import check, outline, risk
from cohortveil.spark.after import assess_release, sensitive_among
from cohortveil.spark.recode import METHODS, recode
from cohortveil.spark.screening import screened, twin_notes
from cohortveil.spark.session import job
from cohortveil.spark.write import write_rows
from cohortveil.study.folder import Destination, Folder, building
from cohortveil.study.inputs import require_distances
from cohortveil.study.releasing.evidence import write_evidence
from cohortveil.study.releasing.released import Release
from cohortveil.study.releasing.settings import require_something_to_act_on
from cohortveil.study.releasing.share import ancestors, resolved
from cohortveil.study.releasing.summary import Findings, require_holding, summary_of, with_notes
from cohortveil.study.seeds import require_seed
from cohortveil.utility.costs import subgroup_costs
from cohortveil.utility.falsified import find_falsified
from cohortveil.utility.survey import survey_measures


def assess(data: Any, spec: Spec, master: str | None) -> Assessment:
    _refuse(spec, _for_reading(spec))
    if isinstance(data, str | os.PathLike):
        local_path(data)
    with job(data, master) as running:
        announce("Reading the table")
        table = outline.read_table(running, data, spec)
        require_distances(table.outline.table)
        announce("Measuring risk")
        found = risk.assess_table(*risk.with_bands(table))
        return replace(found, notes=(*found.notes, *twin_notes(table)))


def release(data: Any, spec: Spec, to: Destination, seed: int | None, report: bool, master: str | None) -> Release:
    require_seed(seed)
    method = method_of(spec)
    options = method.accept(spec)
    unknown = {f"method.{key}": getattr(options, key, None) for key in ("sample", "permute", "max_subgroup_loss")}
    _refuse(spec, {"method.name": method.name not in METHODS, "privacy.nu": spec.privacy.nu is not None} | unknown)
    _refuse(spec, _for_reading(spec) | _for_checking(spec))
    with job(data, master) as running, building(to) as folder:
        announce("Reading the table")
        table = outline.read_table(running, data, spec)
        whole = table.outline.table
        require_distances(whole)
        require_something_to_act_on(whole, method, options)
        warnings = screened(table)
        table, bands = risk.with_bands(table)
        announce("Grouping rows")
        kept, recoded = recode(table, bands, options, seed)
        announce("Writing the release")
        formulas = write_rows(table, kept, folder.scratch, partial(_write_anew, folder), seed)
        spec, copies = resolved(whole, FIRST, method, options, {})
        announce("Checking the written file")
        for name, content in (copies | ancestors(whole, sensitive_among(table, kept))).items():
            folder.write(name, content)
        checked = check.check(running, folder.path, spec, people_known=True)
        require_holding(checked.checks)
        fairness = subgroup_costs(whole, recoded.costs, bands)
        found = Findings(
            table=whole,
            spec=spec,
            kind=check.KIND,
            changes=recoded.changes,
            formulas=formulas,
            checks=checked.checks,
            figures=checked.figures,
            before=risk.assess_table(table, bands),
            after=assess_release(table, bands, checked),
            losses=recoded.costs.losses.tolist(),
            utility=survey_measures(whole, recoded.costs.survey, None),
            fairness=fairness,
            falsified=find_falsified(whole, recoded.costs.survey, fairness),
            suppressed_rows=whole.rows - checked.file.rows,
            suppressed_people=checked.people_lost,
            sha256=sha256(folder.read(DATA)),
            seeded=seed is not None,
            method_figures={**recoded.figures, **({"parts": recoded.parts} if recoded.parts > 1 else {})},
            notes=(*recoded.notes, *warnings),
        )
        summary = summary_of(found)
        announce("Writing the evidence")
        described = Described(FIRST, spec, summary.columns, summary.after.rows, {}, {})
        write_evidence(folder, spec, summary, [described], {"input_sha256": whole.source.sha256}, seed, report)
    return Release(with_notes(summary, folder.notes), spec, to.path, partial(_shared, to.target, summary.sha256))


def _shared(path: Path, digest: str, _: str) -> Cells:
    if sha256(written := read_blocks(path / DATA)) != digest:
        raise RuleNotMet("has changed since this release was made.", where=str(path / DATA), remedy="Make it again.")
    return parse(written, DATA)


def _write_anew(folder: Folder, name: str, content: Content) -> None:
    """A task that was killed may have left half a file."""
    (folder.path / name).unlink(missing_ok=True)
    folder.write(name, content)


def measure(path: Path, spec: Spec, people_known: bool, master: str | None) -> check.Checked:
    _refuse(spec, _for_checking(spec))
    with job(None, master) as running:
        return check.check(running, path, spec, people_known)


def _for_reading(spec: Spec) -> dict[str, object]:
    return {
        **{key: getattr(spec, key) for key in ("tables", "population", "derived")},
        **{f"input.{key}": getattr(spec.input, key) for key in ("dictionary", "labels", "drop_duplicates", "literal")},
        **_actions(spec),
    }


def _for_checking(spec: Spec) -> dict[str, object]:
    return {
        "method.name": method_of(spec).kind != check.KIND,
        **{key: getattr(spec, key) for key in ("tables", "consent")},
        **{f"privacy.{key}": getattr(spec.privacy, key) for key in ("epsilon", "max_population_risk")},
        "output.formats": spec.output.formats,
        **_actions(spec),
    }


def _actions(spec: Spec) -> dict[str, object]:
    return {f"columns.{name}.action": column.acts for name, column in spec.columns.items()}


def _refuse(spec: Spec, asked: dict[str, object]) -> None:
    """What Spark would not do or measure is never dropped in silence."""
    if key := next((key for key, value in asked.items() if value), None):
        methods = f" It runs {quoted(METHODS)}." if key == "method.name" else ""
        raise CannotRun(
            f"is not supported on Spark.{methods}",
            where=locate(spec, key),
            remedy="Remove it, or leave the engine out.",
        )
