"""The `release` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Data, Force, Json, Master, On, Seed, SpecFile, app
from cohortveil.cli.progress import progress_bar
from cohortveil.folder.layout import REPORT
from cohortveil.runtime import quoted
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.words import percent


@app.command(sort_key=2)
def release(
    data: Data,
    /,
    *,
    spec: SpecFile,
    out: Annotated[Path, Parameter(help="The folder to write: share/, evidence/ and private/.")],
    after: Annotated[Path | None, Parameter(help="The last release of the series that this one continues.")] = None,
    force: Force = False,
    no_report: Annotated[bool, Parameter(help="Leave out report.html.")] = False,
    format: Annotated[
        list[str] | None, Parameter(help="Also write parquet, xlsx, sav, dta or xpt. May be repeated.")
    ] = None,
    register: Annotated[Path | None, Parameter(help="A file that records releases and finds overlaps.")] = None,
    seed: Seed = None,
    ledger: Annotated[Path | None, Parameter(help="Pay for a differentially private release from this budget.")] = None,
    epsilon: Annotated[float | None, Parameter(help="What to spend from the ledger; by default the spec's.")] = None,
    engine: On = None,
    master: Master = None,
    json: Json = False,
) -> None:
    """Write a release that meets the spec's rule, check it, and write the evidence."""
    with progress_bar():
        found = cohortveil.release(
            data,
            spec,
            out,
            after=after,
            force=force,
            seed=seed,
            report=not no_report,
            ledger=ledger,
            epsilon=epsilon,
            register=register,
            formats=format,
            engine=engine,
            master=master,
        )
    show.result(found.summary, json, describe(found), found.summary.notes)


def describe(found: "cohortveil.Release") -> Iterator[str]:
    from cohortveil.methods import guarantee_given
    from cohortveil.releases.damage import say_vanished
    from cohortveil.releases.removals import say_removed
    from cohortveil.report.sentences import say_context, say_left_out

    before, after, folder = found.before, found.after, found.path
    guarantee = guarantee_given(found.method, found.guarantee)
    vanished = list(say_vanished(found.summary.columns))
    opening = [guarantee.headline, *vanished, found.guarantee.statement]
    yield " ".join(opening[::-1] if found.guarantee.too_little_left else opening)
    yield from (f"  {check.statement}" for check in found.guarantee.checks)
    yield ""
    yield from say_left_out(found.summary)
    whole = bool(found.spec.tables or (found.spec.has_facts and found.spec.column(found.spec.roles.person or "").acts))
    if not guarantee.covers_file:
        if whole and after.known:
            then, now = (f"{side.known[0].at_risk:,}" for side in (before, after))
            yield f"Patients in a crowd of under {after.crowd:,}, by their quasi-identifiers: {then} before, {now} now."
        else:
            yield f"Rows with a risk above 10%: {before.at_risk['0.1']:,} before, {after.at_risk['0.1']:,} now."
        if before.exposed_by and after.known and after.crowd > 1:
            then, now = (f"{side.known[1].at_risk:,}" for side in (before, after))
            yield f"With one more fact, {after.unit} in a crowd of under {after.crowd:,}: {then} before, {now} now."
    if after.context:
        yield say_context(after.context)
    if found.loss is None:
        yield f"Released {after.rows:,} synthetic rows, from {before.rows - found.summary.unsampled_rows:,} real ones."
    else:
        of = " in the quasi-identifiers" * found.spec.has_facts
        what = f"{after.people:,} of {before.people:,} patients" if whole else f"{after.rows:,} of {before.rows:,} rows"
        yield f"Released {what} by {found.method}, losing {percent(found.loss, 2)}{of}."
    for table in found.summary.tables if whole or found.summary.removed_rows else ():
        removed = "".join(f"; {rows:,} {reason}" for reason, rows in table.removed.items())
        yield f"  {table.file}: {table.rows:,} of {table.input_rows:,} rows{removed}."
    if series := found.summary.series:
        yield f"This is release {series.release} of its series, with {series.newcomers:,} new patients."
    if found.spec.has_facts and (kept := found.summary.information_kept) is not None:
        yield f"The quasi-identifiers and facts keep {percent(kept)} of their information."
    if named := [cost for cost in found.summary.fairness if cost.people >= SMALL_GROUP and cost.loss]:
        worst = max(named, key=lambda cost: cost.shown_loss)
        yield f"The subgroup that lost most is {worst.column} {worst.band}: {percent(worst.shown_loss)}."
    said = {*vanished, *say_removed(found.summary)}
    yield from show.not_covered(limit for limit in found.guarantee.limits if limit not in said)
    if found.summary.kept_by_glob:
        yield f"  - Kept by a pattern, not by name: {quoted(found.summary.kept_by_glob, most=60)}."
    if found.summary.seeded:
        yield "  - This run was seeded: anyone who has or guesses the seed can undo the shuffle."
    if to_confirm := found.summary.method_figures.get("to_confirm"):
        yield ""
        yield "Before it is sent, a person must confirm:"
        yield from (f"  - {item}" for item in to_confirm)
    if folder:
        yield ""
        yield f"For the privacy officer: {folder / REPORT if (folder / REPORT).exists() else folder / 'evidence'}"
        yield "Forward the report alone: summary.json beside it has exact counts, even of a few patients."
        yield f"Only {folder / 'share'} may be sent to the researcher. Keep evidence/ and private/ here."
