"""`assess`, `release` and `verify` on Spark."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cohortveil.check.read import parse
from cohortveil.check.results import Known
from cohortveil.folder.layout import DATA
from cohortveil.folder.publishing import Destination, Folder, building
from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.methods import method_of
from cohortveil.methods.applicability import require_something_to_act_on
from cohortveil.methods.keys import Key
from cohortveil.reading.table import require_distances
from cohortveil.releases.damage import with_damage
from cohortveil.releases.release import Release
from cohortveil.releases.results import TableRows
from cohortveil.releases.share import spell_out, write_ancestors
from cohortveil.releases.summary import Findings, require_holding, sum_up, with_notes
from cohortveil.report.dictionary import Described
from cohortveil.report.evidence import write_evidence
from cohortveil.risk.results import Assessment
from cohortveil.runtime import BadInput, RuleNotMet, announce
from cohortveil.runtime.seeds import require_seed
from cohortveil.spark import check, outline, risk, support
from cohortveil.spark.after import assess_release, sensitive_among, show_release
from cohortveil.spark.information import Pairs
from cohortveil.spark.known import measure_known
from cohortveil.spark.pseudonyms import make_pseudonyms
from cohortveil.spark.recode import recode
from cohortveil.spark.screening import list_twin_notes, screen
from cohortveil.spark.session import job
from cohortveil.spark.write import write_rows
from cohortveil.spec import FIRST, Plan
from cohortveil.spec.plan import is_seen_whole
from cohortveil.spec.spec import Spec
from cohortveil.storage.blocks import Content, sha256
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import local_path, read_blocks
from cohortveil.utility.costs import cost_subgroups
from cohortveil.utility.falsified import find_falsified
from cohortveil.utility.survey import survey_measures


def _refuse_url(data: Any) -> None:
    if isinstance(data, str | os.PathLike):
        local_path(data)


def assess(data: Any, spec: Spec, master: str | None) -> Assessment:
    plan = support.plan_supported(spec, support.ASSESS)
    _refuse_url(data)
    with job(data, master) as running:
        announce("Reading the table")
        table = outline.read_table(running, data, plan)
        require_distances(table.outline.table)
        announce("Measuring risk")
        found = risk.assess_table(*risk.with_bands(table))
        if is_seen_whole(plan) and found.people < found.rows:  # The rows' classes would understate the patients' risk.
            raise BadInput(
                "Spark does not measure whole patients, whose rows a pseudonym links.",
                remedy="Leave the engine out. Or set allow_linked_rows = true, for the figures of single rows.",
            )
        return replace(found, notes=(*found.notes, *list_twin_notes(table)))


def release(data: Any, spec: Spec, to: Destination, seed: int | None, report: bool, master: str | None) -> Release:
    require_seed(seed)
    options = (method := method_of(spec)).accept(Plan.of(spec).first)
    support.require_method(spec, method, options)
    plan = support.plan_supported(spec, support.RELEASE)
    support.require_key(plan, key := Key.of(plan))
    _refuse_url(data)
    with job(data, master) as running, building(to) as folder:
        announce("Reading the table")
        table = outline.read_table(running, data, plan)
        whole = table.outline.table
        require_distances(whole)
        support.require_kept_as_written(whole.plan)
        require_something_to_act_on(whole, method, options)
        warnings, pseudonyms = screen(table), make_pseudonyms(table, key)
        table, bands = risk.with_bands(table)
        announce("Grouping rows")
        kept, recoded = recode(table, bands, options, seed)
        announce("Writing the release")
        formulas = write_rows(table, pseudonyms.join(kept), folder.scratch, partial(_write_anew, folder), seed)
        plan, copies = spell_out(whole, method, options, {})
        pairs = Pairs.of(table, kept)
        copies |= pseudonyms.private | pairs.write_broadened()
        announce("Checking the written file")
        for name, content in (copies | write_ancestors(whole, sensitive_among(table, kept))).items():
            folder.write(name, content)
        checked = check.check(running, folder.path, plan, K_ANONYMITY.plan_written(plan), people_known=True)
        require_holding(checked.checks)
        fairness = cost_subgroups(whole, recoded.costs, bands)
        found = Findings(
            table=whole,
            plan=plan,
            changes={**recoded.changes, **pseudonyms.changes},
            formulas=formulas,
            checks=checked.checks,
            figures=checked.figures,
            before=risk.assess_table(table, bands),
            after=assess_release(table, bands, checked),
            losses=recoded.costs.losses.tolist(),
            utility=survey_measures(whole, recoded.costs.survey, None),
            fairness=fairness,
            falsified=find_falsified(whole, recoded.costs.survey, fairness),
            bits=pairs.measure_bits(),
            homogeneous=checked.homogeneous,
            linked=checked.linked,
            suppressed_rows=whole.rows - checked.file.rows,
            suppressed_people=checked.people_lost,
            sha256=sha256(folder.read(DATA)),
            seeded=seed is not None,
            method_figures={**recoded.figures, **({"parts": recoded.parts} if recoded.parts > 1 else {})},
            notes=(*recoded.notes, *warnings),
        )
        rows = TableRows(FIRST, whole.rows, checked.file.rows, found.after.people, {}, {}, plan.csv)
        summary = with_damage(replace(sum_up(found), tables=(rows,)))
        announce("Writing the evidence")
        exactness = pairs.measure_exactness(recoded.changes)
        described = Described(FIRST, plan, summary.columns, summary.after.rows, {}, {}, exactness)
        write_evidence(
            folder, Plan({FIRST: plan}), summary, [described], {"input_sha256": whole.origin.sha256}, seed, report
        )
    return Release(
        with_notes(summary, folder.notes), plan.to_spec(), to.path, partial(_shared, to.target, summary.sha256)
    )


def _shared(path: Path, digest: str, _: str) -> Cells:
    if sha256(written := read_blocks(path / DATA)) != digest:
        raise RuleNotMet("has changed since this release was made.", where=str(path / DATA), remedy="Make it again.")
    return parse(written, DATA)


def _write_anew(folder: Folder, name: str, content: Content) -> None:
    """A task that was killed may have left half a file."""
    (folder.path / name).unlink(missing_ok=True)
    folder.write(name, content)


def measure(path: Path, spec: Spec, people_known: bool, master: str | None) -> tuple[check.Checked, tuple[Known, ...]]:
    if method_of(spec).guarantee is not K_ANONYMITY:
        raise support.refuse(spec, "method.name")
    plan = support.plan_supported(spec, support.VERIFY)
    with job(None, master) as running:
        checked = check.check(running, path, plan, K_ANONYMITY.plan_written(plan), people_known)
        return checked, measure_known(show_release(running, checked.file, plan))
