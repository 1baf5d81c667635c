"""What every suite needs: our runs, the baseline's and the peers', and Markdown tables."""

import compileall
import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from processes import Run, median, run

import cohortveil

from reference import locate, workloads
from reference.public_data import FOLDER

HERE = Path(__file__).resolve().parent
DIABETES = FOLDER / workloads.STAYS
DIABETES_NUMBERS = ["age", "time_in_hospital", "num_medications", "number_inpatient"]
DIABETES_CATEGORIES = ["gender", "race"]


@dataclass(frozen=True)
class Bench:
    scratch: Path
    repeats: int
    rscript: str | None = None
    aim: bool = False

    def workload(self, name: str, *size: int) -> Path:
        """Of so many copies, or rows."""
        path = self.scratch / ("-".join(map(str, (name, *size))) + ".csv" * (name != "histories"))
        if not path.exists():
            # In a process of its own, as a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(getattr(workloads, name), path, *size).result()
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
        tool = [sys.executable, HERE / "reference/baseline.py", data, "-k", str(k)]
        runs = [run(*tool, "--numbers", *numbers, "--categories", *categories) for _ in range(min(self.repeats, 3))]
        return Run(statistics.median(each.result["seconds"] for each in runs), runs[0].peak_mb, runs[0].result)

    def sdcmicro(self, data: Path, k: int, numbers: list[str], strata: list[str]) -> Run | None:
        names = [",".join(group) for group in (numbers, strata) if group]
        return run(self.rscript, HERE / "sdcmicro.R", data, str(k), *names) if self.rscript else None

    def peer(self, requirement: str) -> Path:
        """The Python of an environment of the peer's own."""
        folder = self.scratch / requirement.partition("=")[0]
        if not folder.exists():
            subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
            subprocess.run(
                ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, requirement], check=True
            )
        return folder / "bin/python"

    def warm_up(self) -> None:
        """Compile the modules and every kernel, so that no timed run does."""
        compileall.compile_dir(HERE.parent / "src", quiet=1)
        data = locate("casc/census.csv")
        for name in ("cluster", "mdav", "zheng", "mo-obam", "lattice", "mondrian"):
            self.ours(
                data,
                {"roles": {"quasi": ["AGI", "FEDTAX"], "sensitive": ["FICA"], "identifier": ["*"]}},
                {"k": 3, "l": 4},
                name=name,
            )


def compared(data: Path, spec: Path | dict[str, Any], out: Path) -> dict[str, Any]:
    """The comparison in `out`, which is made unless it is there."""
    if not out.exists():
        cohortveil.compare(data, spec, out)
    return json.loads((out / "comparison.json").read_text())


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def beside(label: str, k: int, found: Run | None, yardstick: Run) -> None:
    if found:
        ratio = f"{found.seconds / yardstick.seconds:.2f}"
        line(label, k, f"{found.result['loss']:.3%}", f"{found.seconds:.2f}", ratio, f"{found.peak_mb:.0f}")
