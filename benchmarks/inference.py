"""Privacy-MaxEnt on the diabetes release, beside the time to make that release."""

import sys

import polars as pl
from harness import Bench, heading, line
from processes import run

from reference import load_spec, locate


def maxent(bench: Bench) -> None:
    data, spec = locate("diabetes130/diabetic_data.csv.gz"), load_spec("diabetes.toml")
    release = bench.ours(data, spec, {})
    cells, facts = pl.read_csv(data, infer_schema=False), bench.scratch / "facts.toml"
    facts.write_text(
        "".join(
            f'[[fact]]\ngiven.{name} = "{label}"\nvalue = "{value}"\n'
            f"probability = {(rows['readmitted'] == value).mean()}\n"
            for name in ("age", "gender", "race", "number_inpatient", "time_in_hospital")
            for (label,), rows in cells.group_by(name, maintain_order=True)
            for value in ("<30", "NO")
        )
    )
    command = ["infer", bench.scratch / "out", "--original", data, "--knowledge", facts, "--json"]
    found = run(sys.executable, "-m", "cohortveil", *command)
    heading("Privacy-MaxEnt on the diabetes release", "Groups", "Facts", "Seconds", "Against the release", "Peak MB")
    figures = (f"{found.seconds:.1f}", f"{found.seconds / release.seconds:.2f}", f"{found.peak_mb:.0f}")
    line(found.result["groups"], found.result["facts"], *figures)
