"""Results in a few plain lines."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from cohortveil.cli.output import write_output
from cohortveil.core.errors import quoted
from cohortveil.core.layout import COMPARISON_REPORT, RECOMMENDED, REPORT, SPEC
from cohortveil.core.results import SMALL_GROUP, THRESHOLDS, Assessment, Result, Verification
from cohortveil.report.linked import joined_lines
from cohortveil.report.population import population_lines
from cohortveil.report.words import figure, percent, rows_of

if TYPE_CHECKING:
    from pathlib import Path

    from cohortveil.core.comparison import Comparison
    from cohortveil.study.releasing.released import Release

_SUBGROUPS_SHOWN = 3


def result(found: Result, as_json: bool, lines: Callable[[], Iterable[str]], notes: Iterable[str] = ()) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    if as_json:
        write_output(json.dumps(found.to_dict(), allow_nan=False) + "\n")
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**6
    for line in lines():
        indent = "    " if line.startswith(" ") else ""
        shown = "".join(mark if mark.isprintable() else "?" for mark in line)  # A label must not steer the terminal.
        filled = textwrap.fill(shown, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        write_output(f"{filled}\n")


def assessment(found: Assessment) -> Iterator[str]:
    from cohortveil.report.verdict import kept_columns_limit

    whose = f" of {found.people:,} people" if found.unit == "people" else ""
    yield f"{found.rows:,} rows{whose} fall into {found.classes:,} classes with equal quasi-identifiers."
    one = "person" if found.unit == "people" else "row"
    yield f"{found.uniques:,} of the classes hold a single {one}; the smallest holds k = {found.k:,}."
    yield ""
    yield "Someone who knows the quasi-identifiers picks the right patient with a chance"
    for threshold in reversed(THRESHOLDS):
        yield f"  above {100 * float(threshold):g}% for {rows_of(found.at_risk[threshold], found.rows)}"
    if found.t is not None:
        yield (
            f"The class alone gives away a sensitive value for {rows_of(found.homogeneous, found.rows)}; "
            f"l = {figure(found.l)}, t = {figure(found.t)}."
        )
    for column in sorted(found.disclosure, key=lambda column: -column.leakage)[:_SUBGROUPS_SHOWN]:
        yield (
            f'Guessing "{column.column}" from the class is right {percent(column.guess_accuracy, 0)} of the time, '
            f"against {percent(column.baseline_accuracy, 0)} without the table."
        )
    exposed = [group for group in found.subgroups if group.at_risk and group.people >= SMALL_GROUP]
    if exposed:
        yield ""
        yield "Most exposed (the share of rows with a chance above 10%):"
    for group in sorted(exposed, key=lambda group: -group.at_risk / group.rows)[:_SUBGROUPS_SHOWN]:
        yield f"  {group.column} {group.band}: {percent(group.at_risk / group.rows, 0)} of {group.rows:,} rows"
    if found.unique_with_column:
        yield ""
        yield kept_columns_limit(found)
    if found.population:
        yield from population_lines(found.population)
    if found.joined:
        yield from joined_lines(found.joined)


def release(made: Release) -> Iterator[str]:
    from cohortveil.report.damage import say_vanished
    from cohortveil.report.left_out import left_out
    from cohortveil.report.verdict import headline

    before, after, folder = made.before, made.after, made.path
    vanished = list(say_vanished(made.summary.columns))
    yield " ".join([headline(made.guarantee), *vanished, made.guarantee.statement])
    yield from (f"  {check.statement}" for check in made.guarantee.checks)
    yield ""
    yield from left_out(made.summary)
    if made.guarantee.kind != "dp":
        rows = "Rows of data.csv alone" if after.joined else "Rows"
        yield f"{rows} with a risk above 10%: {before.at_risk['0.1']:,} before, {after.at_risk['0.1']:,} now."
    if made.loss is None:
        yield f"Released {after.rows:,} synthetic rows, from {before.rows - made.summary.unsampled_rows:,} real ones."
    else:
        yield f"Released {after.rows:,} of {before.rows:,} rows by {made.method}, losing {percent(made.loss, 2)}."
    if named := [cost for cost in made.summary.fairness if cost.people >= SMALL_GROUP and cost.loss]:
        worst = max(named, key=lambda cost: cost.loss)
        yield f"The subgroup that lost most is {worst.column} {worst.band}: {percent(worst.loss)}."
    yield from not_covered(limit for limit in made.guarantee.limits if limit not in vanished)
    if made.summary.kept_by_glob:
        yield f"  - Kept by a pattern, not by name: {quoted(made.summary.kept_by_glob, most=60)}."
    if made.summary.seeded:
        yield "  - This run was seeded: anyone who has or guesses the seed can undo the shuffle."
    if to_confirm := made.summary.method_figures.get("to_confirm"):
        yield ""
        yield "Before it is sent, a person must confirm:"
        yield from (f"  - {item}" for item in to_confirm)
    if folder:
        yield ""
        yield f"For the privacy officer: {folder / REPORT if (folder / REPORT).exists() else folder / 'evidence'}"
        yield "Forward the report alone: summary.json beside it has exact counts, even of a few patients."
        yield f"Only {folder / 'share'} may be sent to the researcher. Keep evidence/ and private/ here."


def demo(made: Release, cohort: str) -> Iterator[str]:
    yield "This cohort is synthetic: nobody in it is real."
    if made.path:
        yield f"To try other settings, use {made.path / cohort} with a copy of {made.path / SPEC}."
    yield ""
    yield from release(made)


def verification(found: Verification) -> Iterator[str]:
    if not found.holds:
        yield "This release does NOT verify. Do not send it; make it again."
        yield from (f"  {problem}" for problem in found.problems)
        yield from sign_offs(found) if found.sign_offs else ()
        return
    yield "No file has changed, and measured again, the file meets these:"
    yield from (f"  {check.statement}" for check in found.checks)
    yield f"When it was made, it promised: {found.statement}"
    yield from not_covered(found.limits)
    yield ""
    yield from sign_offs(found)


def sign_offs(found: Verification) -> Iterator[str]:
    from cohortveil.report.verdict import sign_off_lines

    yield from sign_off_lines(found.sign_offs)


def comparison(found: Comparison, data: Path, out: Path) -> Iterator[str]:
    yield f"Compared {len(found.candidates):,} data sets. {found.reason}"
    yield from (f"  - {finding}" for finding in found.findings)
    if found.design and found.design.sampled:
        yield f"  - Models learnt from a sample of about {found.design.training_rows:,} rows; --thorough uses everyone."
    for reason in dict.fromkeys(failure.reason for failure in found.failed):
        names = [failure.name for failure in found.failed if failure.reason == reason]
        yield f"  - Could not try {quoted(names, most=4)}: {reason}"
    yield ""
    yield f"The report is {out / COMPARISON_REPORT}. Nothing was released."
    if found.recommended:
        yield f"Next: cohortveil release {data} --spec {out / RECOMMENDED} --out FOLDER"


def not_covered(limits: Iterable[str]) -> Iterator[str]:
    yield ""
    yield "What this does not cover:"
    yield from (f"  - {limit}" for limit in limits)
