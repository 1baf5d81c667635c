"""The `query` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Data, Json, SpecFile, app
from cohortveil.cli.progress import progress_bar
from cohortveil.dp.results import Answer


@app.command(sort_key=6)
def query(
    data: Data,
    statistic: Annotated[str, Parameter(help="count, sum, mean, quantile or histogram.")],
    /,
    column: Annotated[str | None, Parameter(help="The column to sum, average, rank or bin.")] = None,
    *,
    spec: SpecFile,
    ledger: Annotated[Path, Parameter(help="The data set's budget. A new one takes its total from the spec.")],
    epsilon: Annotated[float, Parameter(help="What to spend on this answer.", allow_leading_hyphen=True)],
    by: Annotated[list[str] | None, Parameter(help="Answer for each of this column's listed values.")] = None,
    where: Annotated[list[str] | None, Parameter(help="Use only these rows, as in 'age>=65'. May be repeated.")] = None,
    q: Annotated[float | None, Parameter(name="--q", help="Which quantile; by default 0.5.")] = None,
    bins: Annotated[int | None, Parameter(help="The bins of a number's histogram; by default 10.")] = None,
    json: Json = False,
) -> None:
    """Give a differentially private statistic, paid for from a budget."""
    with progress_bar():
        found = cohortveil.query(
            data,
            spec,
            statistic,
            column,
            ledger=ledger,
            epsilon=epsilon,
            by=by or (),
            where=where or (),
            q=q,
            bins=bins,
        )
    show.result(found, json, _describe(found))


def _describe(found: Answer) -> Iterator[str]:
    yield f"The {found.question}, with noise and a {found.confidence:.0%} interval:"
    for group, answer, interval in found.by_group():
        value, low, high = (f"{each:,.0f}" if abs(each) >= 1000 else f"{each:.4g}" for each in (answer, *interval))
        yield f"  {group}{': ' if group else ''}{value} ({low} to {high})"
    yield ""
    yield found.statement
    yield f"The ledger has spent {found.spent:g}, and has {found.remaining:g} left."
    yield from (f"  - {limit}" for limit in found.limits)
