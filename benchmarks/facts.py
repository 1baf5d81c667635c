"""Releases with facts, beside a plain release of the same file; and a small cohort under an agreement."""

import gzip
import tomllib

import polars as pl
from harness import DIABETES, Bench, heading, line

import cohortveil

from reference import load_spec, locate

_AGREEMENT = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.0013}


def facts(bench: Bench) -> None:
    spec = load_spec("diabetes-facts.toml")
    plain = {"roles": spec["roles"] | {"facts": [], "keep": ["*"]}, "privacy": {"k": 11}, "task": spec["task"]}
    stays, tenfold = pl.read_csv(DIABETES, infer_schema=False), bench.scratch / "tenfold.csv"
    ids = pl.col("encounter_id", "patient_nbr")
    pl.concat(stays.with_columns(ids + str(copy)) for copy in range(10)).write_csv(tenfold)
    bench.ours(DIABETES, spec, {})  # It compiles what is still missing.
    heading("Facts", "Rows", "`knows`", "Information kept", "Seconds", "Time over the plain release's", "Peak MB")
    yardstick = bench.ours(DIABETES, plain, {})
    line(f"{stays.height:,}", "none: all kept", "", f"{yardstick.seconds:.1f}", "1.00", f"{yardstick.peak_mb:.0f}")
    for data in (DIABETES, tenfold):
        for knows in (1, 2):
            run = bench.ours(data, spec, {"knows": knows})
            times = f"{run.seconds:.1f}", f"{run.seconds / yardstick.seconds:.2f}"
            kept, rows = run.result["information_kept"], run.result["after"]["rows"]
            line(f"{rows:,}", knows, f"{kept:.3f}", *times, f"{run.peak_mb:.0f}")


def context(bench: Bench) -> None:
    """The first 300 patients of support2, with the roles that `init` proposes for the whole."""
    data = locate("support2/support2.csv.gz")
    spec, some = tomllib.loads(cohortveil.init(data).toml), bench.scratch / "support300.csv"
    some.write_bytes(b"".join(gzip.decompress(data.read_bytes()).splitlines(keepends=True)[:301]))
    heading("300 patients of support2", "Rule", "k used", "Information kept", "Overall risk")
    for name, privacy in {"k = 11": {"k": 11}, "an agreement at 0.09": {"k": 2, "max_overall_risk": 0.09}}.items():
        found = cohortveil.anonymize(some, spec | {"privacy": privacy, "context": _AGREEMENT}).summary
        k = found.method_figures.get("k_used", privacy["k"])
        line(name, k, f"{found.information_kept:.3f}", f"{found.overall_risk:.3f}")
