"""The main job: make a release, in memory or as a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cohortveil.check.rule import Measured
from cohortveil.core.engine import Engine, runs_on_spark
from cohortveil.core.errors import BadInput
from cohortveil.core.files import PathLike, local_path
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import refuse_linked
from cohortveil.core.results import Summary
from cohortveil.study.consent import require_current
from cohortveil.study.folder import Destination, Folder, building, files_read, require_free
from cohortveil.study.inputs import SpecLike, as_spec
from cohortveil.study.releasing.draft import Draft, draft
from cohortveil.study.releasing.evidence import write_draft_evidence
from cohortveil.study.releasing.released import Release
from cohortveil.study.releasing.share import with_formats
from cohortveil.study.releasing.spending import Budget, budget_for
from cohortveil.study.releasing.summarize import summarize
from cohortveil.study.releasing.summary import with_notes


def anonymize(
    data: Any,
    spec: SpecLike,
    *,
    seed: int | None = None,
    ledger: PathLike | None = None,
    epsilon: float | None = None,
) -> Release:
    """Make a release in memory, with the same check as `release`. Raises `BadInput` or `RuleNotMet`."""
    require_current(settings := as_spec(spec))
    budget = budget_for(data, settings, None if ledger is None else local_path(ledger), epsilon)
    made = draft(data, budget.spec, seed)
    summary, measured = summarize(made, made.files.__getitem__)
    return _released(made, summary, measured, budget.pay(summary))


def release(
    data: Any,
    spec: SpecLike,
    out: PathLike,
    *,
    force: bool = False,
    seed: int | None = None,
    report: bool = True,
    ledger: PathLike | None = None,
    epsilon: float | None = None,
    register: PathLike | None = None,
    formats: str | Sequence[str] | None = None,
    engine: Engine | None = None,
    master: str | None = None,
) -> Release:
    """Write share/, evidence/ and private/ under `out`, whole or not at all. Raises `BadInput` or `RuleNotMet`.

    With a `ledger`, the release spends `epsilon` from it, or else the spec's. `formats` replace the spec's.
    """
    settings = as_spec(spec)
    settings = settings if formats is None else with_formats(settings, formats)
    require_current(settings)
    to = require_free(out, force, files_read(data, settings))
    if runs_on_spark(data, engine, master):
        from cohortveil.study import on_spark

        if (ledger, epsilon, register) != (None, None, None):
            raise BadInput("Spark keeps no ledger or register.", remedy="Leave those out, or the engine.")
        return on_spark.release(data, settings, to, seed, report, master)
    if ledger is not None and local_path(ledger).resolve().is_relative_to(to.target):
        raise BadInput("would hold the ledger.", where=str(out), remedy="Keep the ledger outside every release.")
    budget = budget_for(data, settings, ledger, epsilon)
    if register is None:
        return publish_draft(draft(data, budget.spec, seed, copies=True), to, report, budget)
    refuse_linked(settings, "The register")
    from cohortveil.study.attacking.register import registering  # It imports every attack.

    with registering(register, to.target) as enter:
        return publish_draft(draft(data, budget.spec, seed, copies=True), to, report, budget, enter)


def publish_draft(
    made: Draft,
    to: Destination,
    report: bool = True,
    budget: Budget | None = None,
    enter: Callable[[Draft, Summary, Folder], Summary] | None = None,
) -> Release:
    with building(to) as folder:
        if budget and budget.ledger:  # Checked in memory and paid for first, so that a kill leaves nothing unpaid.
            folder.notes.extend(budget.pay(summarize(made, made.files.__getitem__)[0]))
        for name, content in made.files.items():
            folder.write(name, content)
        summary, measured = summarize(made, folder.read)
        summary = enter(made, summary, folder) if enter else summary
        write_draft_evidence(folder, made, summary, report)
    return _released(made, summary, measured, folder.notes, to.path)


def _released(made: Draft, summary: Summary, file: Measured, notes: Sequence[str], path: Path | None = None) -> Release:
    tables = {name: table.data for name, table in {FIRST: file, **file.tables}.items()}
    return Release(with_notes(summary, notes), made.spec, path, tables.__getitem__)
