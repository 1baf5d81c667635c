"""`compare` with its defaults, beside one release of the same table."""

import sys

from harness import DIABETES, Bench, heading, line
from processes import run

from reference import SPECS, load_spec


def comparison(bench: Bench) -> None:
    one = bench.ours(DIABETES, load_spec("diabetes.toml"), {})
    spec, out = SPECS / "diabetes.toml", bench.scratch / "comparison"
    found = run(sys.executable, "-m", "cohortveil", "compare", DIABETES, "--spec", spec, "--out", out, "--json")
    auroc = {each["name"]: each["models"]["lr"]["auroc"] for each in found.result["candidates"]}
    best = found.result["recommended"]
    columns = ("Data sets", "Seconds", "Time over one release's", "Peak MB", "AUROC", "Recommended", "Its AUROC")
    heading("compare on diabetes130", *columns)
    costs = f"{found.seconds:.0f}", f"{found.seconds / one.seconds:.0f}", f"{found.peak_mb:.0f}"
    line(len(auroc), *costs, f"{auroc['OR']:.4f}", best, f"{auroc[best]:.4f}")
