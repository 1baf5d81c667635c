"""How time and memory grow with the rows and columns, on one machine and on Spark."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from clustering import CONTINUOUS, CONTINUOUS_NUMBERS
from harness import HERE, Bench, heading, line
from processes import median, run

from reference import SPECS, load_spec

# In a process of its own, as a child's peak memory starts at its parent's.
_TO_PARQUET = """
import sys, polars as pl
for at, part in enumerate(pl.scan_csv(sys.argv[1], infer_schema=False).collect_batches(chunk_size=250_000)):
    part.write_parquet(f"{sys.argv[2]}/part-{at:04}.parquet")
"""


def scale(bench: Bench) -> None:
    """The floor is what polars alone needs for a million rows."""
    million = bench.workload("diabetes", 10)
    command = sys.executable, HERE / "floor.py", million, bench.scratch / "floor.csv"
    floor = median([run(*command) for _ in range(bench.repeats)])
    heading("Copies of the diabetes workload", "Run", "Rows", "Loss", "Seconds", "Time over the floor's", "Peak MB")
    line("The floor", f"{floor.result['rows']:,}", "", f"{floor.seconds:.1f}", "1.0", f"{floor.peak_mb:,.0f}")
    for copies in (1, 10, 100):
        found = bench.ours(bench.workload("diabetes", copies), load_spec("diabetes-benchmark.toml"), {})
        times = f"{found.seconds:.1f}", f"{found.seconds / floor.seconds:.1f}"
        line(
            "release",
            f"{found.result['after']['rows']:,}",
            f"{found.result['loss']:.3%}",
            *times,
            f"{found.peak_mb:,.0f}",
        )
    heading("The continuous workload", "Rows", "Loss", "Seconds", "Time over the baseline's for 100,000", "Peak MB")
    baseline = bench.baseline(bench.workload("continuous"), 5, CONTINUOUS_NUMBERS, [])
    for rows in (100_000, 1_000_000):
        found = bench.ours(bench.workload("continuous", rows), CONTINUOUS, {"k": 5})
        figures = (f"{found.seconds:.1f}", f"{found.seconds / baseline.seconds:.2f}", f"{found.peak_mb:,.0f}")
        line(f"{rows:,}", f"{found.result['loss']:.3%}", *figures)


def growth(bench: Bench) -> None:
    """On shapes that invite quadratic work. Time that is in step with the input gives a ratio of about 4, or less."""
    heading("Four times the input", "Method", "Table", "Time over the smaller table's")
    roles = {"roles": {"quasi": ["q*"], "sensitive": ["cost"]}}
    shapes = {
        "50,000 and 200,000 rows, t on a many-valued number": ([(50_000, 3), (200_000, 3)], {"k": 5, "t": 0.15}),
        "250 and 1,000 columns": ([(500, 250), (500, 1000)], {"k": 5}),
    }
    for name in ("cluster", "mondrian", "lattice", "cell-suppression"):
        for label, (sizes, privacy) in shapes.items():
            small, large = (bench.ours(_measurements(bench, *size), roles, privacy, name=name) for size in sizes)
            line(name, label, f"{large.seconds / small.seconds:.1f}")


def _measurements(bench: Bench, rows: int, columns: int) -> Path:
    """The sensitive cost follows the first column, so that t bars many cuts."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns))
    frame = pl.DataFrame(values, schema=[f"q{at}" for at in range(columns)])
    frame = frame.with_columns(cost=1000 * (values[:, 0] + rng.normal(size=rows)))
    frame.write_csv(path := bench.scratch / f"measurements-{rows}-{columns}.csv", float_precision=3)
    return path


def spark(bench: Bench) -> None:
    columns = ("Copies", "Parts", "Loss", "Loss over one machine's", "Seconds", "Time over one machine's")
    heading("The diabetes workload as Parquet, on a local Spark", *columns)
    for copies in (1, 10, 20):
        folder, spec = bench.scratch / f"parquet-{copies}", SPECS / "diabetes-benchmark.toml"
        folder.mkdir()
        subprocess.run([sys.executable, "-c", _TO_PARQUET, bench.workload("diabetes", copies), folder], check=True)
        command = [sys.executable, "-m", "cohortveil", "release", folder, "--spec", spec, "--no-report", "--json"]
        alone, found = (
            run(*command, "--out", bench.scratch / "out", "--force", "--engine", on) for on in ("local", "spark")
        )
        loss, parts = found.result["loss"], found.result["method_figures"]["parts"]
        ratios = (f"{loss / alone.result['loss']:.3f}", f"{found.seconds:.0f}", f"{found.seconds / alone.seconds:.0f}")
        line(copies, parts, f"{loss:.3%}", *ratios)
