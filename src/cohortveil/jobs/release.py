"""`release` and `anonymize`: the main job, as a folder or in memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cohortveil.folder.publishing import Destination, Folder, building, files_read, require_free
from cohortveil.guarantees.measure import Measured
from cohortveil.reading.consent import require_current
from cohortveil.releases.draft import Draft, draft_release
from cohortveil.releases.release import Release
from cohortveil.releases.results import Summary
from cohortveil.releases.series import find_continued
from cohortveil.releases.spending import Budget, budget_for
from cohortveil.releases.summarize import summarize
from cohortveil.releases.summary import with_notes
from cohortveil.report.evidence import write_draft_evidence
from cohortveil.runtime import BadInput
from cohortveil.runtime.engine import Engine, runs_on_spark
from cohortveil.spec import Plan
from cohortveil.spec.spec import Spec, SpecLike, as_spec, with_formats
from cohortveil.storage.files import PathLike, local_path


def anonymize(
    data: Any,
    spec: SpecLike,
    *,
    seed: int | None = None,
    ledger: PathLike | None = None,
    epsilon: float | None = None,
    after: PathLike | None = None,
) -> Release:
    """Make a release in memory, with the same check as `release`. Raises `BadInput` or `RuleNotMet`."""
    draft, budget = draft_in_memory(data, as_spec(spec), after, seed, ledger, epsilon)
    summary, measured = summarize(draft)
    return _as_release(draft, summary, measured, budget.pay(summary))


def draft_in_memory(
    data: Any,
    spec: Spec,
    after: PathLike | None,
    seed: int | None = None,
    ledger: PathLike | None = None,
    epsilon: float | None = None,
) -> tuple[Draft, Budget]:
    """Neither checked nor paid for."""
    require_current(spec)
    budget = budget_for(data, spec, None if ledger is None else local_path(ledger), epsilon)
    return draft_release(data, budget.spec, seed, continued=find_continued(Plan.of(spec).first, after)), budget


def release(
    data: Any,
    spec: SpecLike,
    out: PathLike,
    *,
    after: PathLike | None = None,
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

    `after` is the last release of the series that this one continues.
    With a `ledger`, the release spends `epsilon` from it, or else the spec's. `formats` replace the spec's.
    """
    settings = as_spec(spec)
    settings = settings if formats is None else with_formats(settings, formats)
    require_current(settings)
    to = require_free(out, force, [*files_read(data, settings), None if after is None else local_path(after)])
    continued = find_continued(Plan.of(settings).first, after, to.target)
    if runs_on_spark(data, engine, master):
        from cohortveil.spark import jobs as on_spark

        if (ledger, epsilon, register, continued) != (None, None, None, None):
            raise BadInput(
                "Spark keeps no ledger or register, and continues no series.", remedy="Leave those out, or the engine."
            )
        return on_spark.release(data, settings, to, seed, report, master)
    if ledger is not None and local_path(ledger).resolve().is_relative_to(to.target):
        raise BadInput("would hold the ledger.", where=str(out), remedy="Keep the ledger outside every release.")
    budget = budget_for(data, settings, ledger, epsilon)
    if register is None:
        return publish_draft(draft_release(data, budget.spec, seed, True, continued), to, report, budget)
    from cohortveil.attacks.register import registering  # It imports every attack.

    with registering(register, to.target) as enter:
        return publish_draft(draft_release(data, budget.spec, seed, True, continued), to, report, budget, enter)


def publish_draft(
    draft: Draft,
    to: Destination,
    report: bool = True,
    budget: Budget | None = None,
    enter: Callable[[Draft, Summary, Folder], Summary] | None = None,
) -> Release:
    with building(to) as folder:
        if budget and budget.ledger:  # Checked in memory and paid for first, so that a kill leaves nothing unpaid.
            folder.notes.extend(budget.pay(summarize(draft)[0]))
        for name, content in draft.files.items():
            folder.write(name, content)
        summary, measured = summarize(draft, folder.read)
        summary = enter(draft, summary, folder) if enter else summary
        write_draft_evidence(folder, draft, summary, report)
    return _as_release(draft, summary, measured, folder.notes, to.path)


def _as_release(
    draft: Draft, summary: Summary, measured: Measured, notes: Sequence[str], path: Path | None = None
) -> Release:
    tables = {name: table.data for name, table in measured.tables.items()}
    return Release(with_notes(summary, notes), draft.plan.to_spec(), path, tables.__getitem__)
