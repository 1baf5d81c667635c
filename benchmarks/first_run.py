"""The first run after installing, which compiles the kernels, beside the next one."""

import sys
import tempfile
from pathlib import Path

from harness import DIABETES, Bench, heading, line
from processes import median, run

from reference import SPECS

_JOBS = {"demo": ["demo"], "release of diabetes130": ["release", DIABETES, "--spec", SPECS / "diabetes.toml"]}


def first_run(bench: Bench) -> None:
    columns = ("Job", "First run's seconds", "A later run's", "First over later", "First run's peak MB")
    heading("The first run, with no machine code in the cache", *columns)
    for name, job in _JOBS.items():
        cold, warm = [], []
        for _ in range(min(bench.repeats, 3)):
            folder = Path(tempfile.mkdtemp(dir=bench.scratch))
            command = ["env", f"COHORTVEIL_CACHE={folder / 'cache'}", sys.executable, "-m", "cohortveil", *job]
            cold.append(run(*command, "--out", folder / "first", "--json"))
            warm.append(run(*command, "--out", folder / "later", "--json"))
        first, later = median(cold), median(warm)
        ratio = f"{first.seconds / later.seconds:.1f}"
        line(name, f"{first.seconds:.1f}", f"{later.seconds:.2f}", ratio, f"{first.peak_mb:.0f}")
