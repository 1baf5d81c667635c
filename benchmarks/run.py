"""Times whole, warm cohortveil processes beside the baseline and the peers, and prints Markdown tables.

uv run benchmarks/run.py [SUITE ...] [--repeats N] [--rscript PATH]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from processes import Run, median, run

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
DIABETES_NUMBERS = ["age", "time_in_hospital", "num_medications", "number_inpatient"]
DIABETES_CATEGORIES = ["gender", "race"]
EFFORTS = ("fast", "balanced", "best")


@dataclass(frozen=True)
class Bench:
    scratch: Path
    repeats: int
    rscript: str | None

    def workload(self, name: str) -> Path:
        path = self.scratch / f"{name}.csv"
        if not path.exists():
            subprocess.run([sys.executable, SHARED / "tools/workloads.py", name, path], check=True)
        return path

    def ours(
        self, data: Path, spec: dict[str, Any], privacy: dict[str, Any], report: bool = False, **method: Any
    ) -> Run:
        """The median of warm runs. A long run is not repeated."""
        file = self.scratch / "spec.toml"
        changed = {"privacy": spec.get("privacy", {}) | privacy, "method": spec.get("method", {}) | method}
        file.write_text(tomlkit.dumps(spec | changed))
        command = [sys.executable, "-m", "cohortveil", "release", data, "--spec", file, "--out", self.scratch / "out"]
        runs = []
        while len(runs) < self.repeats and not (runs and runs[-1].seconds > 8):
            shutil.rmtree(self.scratch / "out", ignore_errors=True)
            runs.append(run(*command, "--json", *([] if report else ["--no-report"])))
        return median(runs)

    def baseline(self, data: Path, k: int, numbers: list[str], categories: list[str]) -> Run:
        """Its clustering time alone, without start-up, compiling or reading."""
        tool = [sys.executable, SHARED / "tools/baseline.py", data, "-k", str(k)]
        runs = [run(*tool, "--numbers", *numbers, "--categories", *categories) for _ in range(min(self.repeats, 3))]
        return Run(statistics.median(each.result["seconds"] for each in runs), runs[0].peak_mb, runs[0].result)

    def sdcmicro(self, data: Path, k: int, numbers: list[str], strata: list[str]) -> Run | None:
        names = [",".join(group) for group in (numbers, strata) if group]
        return run(self.rscript, HERE / "sdcmicro.R", data, str(k), *names) if self.rscript else None

    def warm_up(self) -> None:
        """Compile every kernel, so that no timed run does."""
        data = SHARED / "data/casc/census.csv"
        for name in ("cluster", "mdav", "zheng", "mo-obam"):
            self.ours(data, {"roles": {"quasi": ["*"], "sensitive": ["FICA"]}}, {"k": 3, "l": 4}, name=name)


def shared_spec(name: str) -> dict[str, Any]:
    return tomllib.loads((SHARED / "specs" / name).read_text())


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def beside(label: str, k: int, found: Run | None, yardstick: Run) -> None:
    if found:
        ratio = f"{found.seconds / yardstick.seconds:.2f}"
        line(label, k, f"{found.result['loss']:.3%}", f"{found.seconds:.2f}", ratio, f"{found.peak_mb:.0f}")


def against_baseline(bench: Bench, name: str, spec: dict[str, Any], ks: list[int], *columns: list[str]) -> None:
    data = bench.workload(name)
    heading(f"The {name} workload", "Run", "k", "Loss", "Seconds", "Time over the baseline's at k = 5", "Peak MB")
    baselines = {k: bench.baseline(data, k, *columns) for k in ks}
    for k in ks:
        beside("baseline", k, baselines[k], baselines[5])
        for effort in EFFORTS:
            beside(f"`{effort}`", k, bench.ours(data, spec, {"k": k}, effort=effort), baselines[5])
        if k == 5:
            beside("`balanced`, with the report", k, bench.ours(data, spec, {"k": k}, report=True), baselines[5])
        beside("sdcMicro", k, bench.sdcmicro(data, k, *columns), baselines[5])


def diabetes(bench: Bench) -> None:
    spec = shared_spec("diabetes-benchmark.toml")
    against_baseline(bench, "diabetes", spec, [5, 10], DIABETES_NUMBERS, DIABETES_CATEGORIES)


def continuous(bench: Bench) -> None:
    numbers = [f"x{at}" for at in range(8)]
    spec = {"roles": {"quasi": numbers, "keep": ["row"]}, "method": {"values": "mean"}}
    against_baseline(bench, "continuous", spec, [5], numbers, [])


def casc(bench: Bench) -> None:
    heading("The CASC files", "File", "k", "sdcMicro", "`mdav`", "`balanced`", "`best`", "Seconds at `best`")
    for name, keep in {"census": [], "tarragona": [], "eia": ["UTILNAME", "STATE", "YEAR", "MONTH"]}.items():
        data = SHARED / f"data/casc/{name}.csv"
        numbers = [column for column in data.read_text().partition("\n")[0].split(",") if column not in keep]
        spec = {"roles": {"quasi": numbers, "keep": keep}, "method": {"values": "mean"}}
        for k in (3, 5, 10):
            methods = ({"name": "mdav"}, {"effort": "balanced"}, {"effort": "best"})
            runs = [bench.ours(data, spec, {"k": k}, **method) for method in methods]
            losses = [
                f"{each.result['loss']:.3%}" if each else "" for each in (bench.sdcmicro(data, k, numbers, []), *runs)
            ]
            line(name, k, *losses, f"{runs[-1].seconds:.0f}")


def methods(bench: Bench) -> None:
    heading("Wei's three methods and ours", "Table", "Method", "Loss", "Homogeneous rows", "Seconds")
    tables = {
        "adult, k = 5, l = 2": ("adult/adult_complete.csv.gz", "adult-clustering.toml"),
        "diabetes, k = 11, l = 2": ("diabetes130/diabetic_data.csv.gz", "diabetes.toml"),
    }
    for label, (data, spec) in tables.items():
        for name in ("cluster", "mdav", "zheng", "mo-obam"):
            found = bench.ours(SHARED / "data" / data, shared_spec(spec), {}, name=name)
            line(
                label,
                f"`{name}`",
                f"{found.result['loss']:.3%}",
                found.result["after"]["homogeneous"],
                f"{found.seconds:.1f}",
            )


SUITES: dict[str, Callable[[Bench], None]] = {suite.__name__: suite for suite in (diabetes, continuous, casc, methods)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rscript", help="an Rscript that has sdcMicro; without it, sdcMicro is left out")
    arguments = parser.parse_args()
    if not SHARED.is_dir() or not set(arguments.suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}, and they need the data and tools in ../shared")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.repeats, arguments.rscript)
        Bench(Path(scratch), 1, None).warm_up()
        for name in arguments.suites or SUITES:
            SUITES[name](bench)


if __name__ == "__main__":
    main()
