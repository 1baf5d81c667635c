"""The commands and their flags. Each imports the work only when it runs."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.progress import progress_bar
from cohortveil.core.engine import Engine
from cohortveil.core.version import VERSION

app = App(
    name="cohortveil",
    help="Share patient tables safely: see who can be singled out, release with the least damage, check the file.",
    version=VERSION,
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
)

Data = Annotated[Path, Parameter(help="The table: CSV, Excel, Parquet, SAS, SPSS or Stata; plain, gzip or zip.")]
SpecFile = Annotated[Path, Parameter(help="The TOML file with each column's role and the privacy rule.")]
Json = Annotated[bool, Parameter(help="Print one JSON object and nothing else.")]
Force = Annotated[bool, Parameter(help="Replace the folder if it exists.")]
On = Annotated[Engine | None, Parameter(help="Where the work runs; by default on this machine.")]
Master = Annotated[str | None, Parameter(help="Spark's master; by default a new one on this machine.")]
Seed = Annotated[int | None, Parameter(help="Fix the shuffle and the search, for tests and audits.")]


@app.command(sort_key=0)
def demo(
    *,
    out: Annotated[Path | None, Parameter(help="The folder to write; by default a new cohortveil-demo.")] = None,
    force: Force = False,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Do the whole job on a built-in, synthetic cohort."""
    with progress_bar():
        from cohortveil.study import demo as cohort

        made = cohort.demo(out, force=force, seed=seed)
    show.result(made.summary, json, lambda: show.demo(made, cohort.INPUT), made.summary.notes)


@app.command(sort_key=1)
def assess(data: Data, /, *, spec: SpecFile, engine: On = None, master: Master = None, json: Json = False) -> None:
    """Show who can be singled out, and in which subgroups."""
    with progress_bar():
        found = cohortveil.assess(data, spec, engine=engine, master=master)
    show.result(found, json, lambda: show.assessment(found), found.notes)


@app.command(sort_key=2)
def release(
    data: Data,
    /,
    *,
    spec: SpecFile,
    out: Annotated[Path, Parameter(help="The folder to write: share/, evidence/ and private/.")],
    force: Force = False,
    no_report: Annotated[bool, Parameter(help="Leave out report.html.")] = False,
    format: Annotated[
        list[str] | None, Parameter(help="Also write parquet, xlsx, sav or dta. May be repeated.")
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
        made = cohortveil.release(
            data,
            spec,
            out,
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
    show.result(made.summary, json, lambda: show.release(made), made.summary.notes)


@app.command(sort_key=3)
def verify(
    folder: Annotated[Path, Parameter(help="A folder that release wrote.")],
    /,
    *,
    engine: On = None,
    master: Master = None,
    json: Json = False,
) -> int:
    """Measure a finished release again, and notice any changed file."""
    with progress_bar():
        found = cohortveil.verify(folder, engine=engine, master=master)
    show.result(found, json, lambda: show.verification(found))
    return 0 if found.holds else 1


@app.command(sort_key=4)
def compare(
    data: Data,
    /,
    *,
    spec: SpecFile,
    out: Annotated[Path, Parameter(help="The folder to write: a report, its tables and the recommended spec.")],
    thorough: Annotated[
        bool, Parameter(help="Use everyone, larger models and more splits. It can take hours.")
    ] = False,
    force: Force = False,
    seed: Annotated[int | None, Parameter(help="Choose other splits and searches.")] = None,
    json: Json = False,
) -> None:
    """Try methods and settings side by side on risk, loss and models, and recommend one."""
    with progress_bar():
        found = cohortveil.compare(data, spec, out, thorough=thorough, force=force, seed=seed)
    show.result(found, json, lambda: show.comparison(found, data, out), found.notes)
