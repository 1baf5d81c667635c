"""The command, and the flags that several of its parts take. Each part imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cohortveil.runtime import VERSION
from cohortveil.runtime.engine import Engine

app = App(
    name="cohortveil",
    help="Share patient tables safely: see who can be singled out, release with the least damage, check the file.",
    version=VERSION,
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
)

# Not a Path, which would lose one of the slashes of postgresql://.
Data = Annotated[
    str,
    Parameter(
        help="A table (CSV, Excel, Parquet, SAS, SPSS or Stata); a folder, zip file or workbook of tables; "
        "an SQLite or DuckDB file; or a postgresql:// address."
    ),
]
Original = Annotated[str, Parameter(help="The table or the extract that it was made from.")]
SpecFile = Annotated[Path, Parameter(help="The TOML file with each column's role and the privacy rule.")]
Json = Annotated[bool, Parameter(help="Print one JSON object and nothing else.")]
Force = Annotated[bool, Parameter(help="Replace the folder if it exists.")]
On = Annotated[Engine | None, Parameter(help="Where the work runs; by default on this machine.")]
Master = Annotated[str | None, Parameter(help="Spark's master; by default a new one on this machine.")]
Seed = Annotated[int | None, Parameter(help="Fix the shuffle and the search, for tests and audits.")]
