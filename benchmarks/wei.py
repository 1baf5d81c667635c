"""The whole design of Wei et al. on public data: sepsis among the first stays in diabetes130.

./run benchmarks/wei.py OUT

It writes a comparison to OUT, resumes if interrupted, and prints the tables of docs/evidence/wei.md.
"""

import argparse
from pathlib import Path
from statistics import mean
from typing import Any

import polars as pl
from harness import DIABETES, compared, heading, line

from cohortveil.text.codes import icd9

METHODS, KS = ["mdav", "zheng", "mo-obam", "cluster"], [5, 10, 15, 20]
QUASI = ["age", "gender", "race", "time_in_hospital", "number_inpatient", "number_outpatient"]
KEPT = ["num_lab_procedures", "num_procedures", "num_medications", "number_emergency", "number_diagnoses"]
DIAGNOSES = ["diag_1", "diag_2", "diag_3"]
SEPSIS = r"^(38($|\.)|995\.9[12]|785\.52)"


def cohort() -> pl.DataFrame:
    """One row a patient, as in the paper. The sensitive flags are the chapters of the diagnoses other than sepsis."""
    stays = pl.read_csv(DIABETES, infer_schema=False).unique("patient_nbr", keep="first", maintain_order=True)
    codes = pl.concat([stays[name] for name in DIAGNOSES]).unique()
    chapters = {code: icd9(code)[1] for code in codes.filter(~codes.str.contains(SEPSIS)) if icd9(code)}
    flags = {
        f"flag_{chapter}": pl.any_horizontal(pl.col(DIAGNOSES).is_in([c for c in chapters if chapters[c] == chapter]))
        for chapter in sorted(set(chapters.values()))
    }
    flags["sepsis"] = pl.any_horizontal(pl.col(DIAGNOSES).str.contains(SEPSIS))
    return stays.select(*QUASI, *KEPT, **{name: flag.cast(pl.Int8) for name, flag in flags.items()})


SPEC = {
    "roles": {"quasi": QUASI, "sensitive": ["flag_*"], "keep": [*KEPT, "sepsis"]},
    "columns": {"age": {"type": "ordinal"}},
    "task": {"target": "sepsis"},
    "compare": {
        "methods": METHODS,
        "k": KS,
        "protocol": "paper",
        "without_vulnerable": "all",
        "match_on": ["age", "gender", "race"],
    },
}


def show(found: dict[str, Any]) -> None:
    kinds, models = ["0.05", "0.075", "0.1"], list(found["design"]["models"])
    heading("Patients at risk", "Data", *kinds, "Homogeneity", "Loss")
    for each in (each for each in found["candidates"] if not each["without"]):
        counts = [*each["risk"]["at_risk"].values(), each["risk"]["homogeneous"]]
        line(each["name"], *(f"{count:,}" for count in counts), f"{each['loss']:.1%}")
    heading("Per cent change in the regression's AUROC", "Data", "Change")
    for row in found["differences"]:
        if (row["pair"], row["model"], row["measure"]) == ("OR with FA", "lr", "auroc"):
            line(row["second"], f"{row['change_percent']:+.2f}")
    heading("Share at risk (0.1) in the original", "Group", "Share")
    for band in found["candidates"][0]["subgroups"][1:]:
        line(f"{band['column']} {band['band']}", f"{band['at_risk_before'] / band['rows']:.1%}")
    heading("Sepsis among the vulnerable", "Vulnerable to", "Theirs", "The rest's", "p")
    for rate in found["outcome_rates"]:
        line(rate["vulnerable_to"], f"{rate['rate']:.2%}", f"{rate['rate_of_rest']:.2%}", f"{rate['p']:.1g}")
    worst = max(abs(row["standardized_difference"] or 0) for row in found["balance"]["after"])
    print(
        f"\n{found['balance']['cases']:,} cases, {found['balance']['controls']:,} controls; worst imbalance {worst:.3f}"
    )
    method = {each["name"]: each["method"] for each in found["candidates"]}
    for measure in ("precision", "recall", "auroc"):
        heading(
            f"Mean per cent change in {measure}, over k and the NV sets", "Comparison", "Method", *models, "p < 0.05"
        )
        line("OR itself", "", *(f"{found['candidates'][0]['models'][model][measure]:.3f}" for model in models), "")
        groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
        for row in (row for row in found["differences"] if row["measure"] == measure):
            groups.setdefault((row["pair"], method[row["second"]]), []).append(row)
        for (pair, name), rows in sorted(groups.items()):
            changes = [[row["change_percent"] or 0 for row in rows if row["model"] == model] for model in models]
            clear = f"{sum(row['p'] < 0.05 for row in rows)} of {len(rows)}"
            line(pair, name, *(f"{mean(each):+.1f}" for each in changes), clear)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    cohort().write_csv(out / "cohort.csv")
    show(compared(out / "cohort.csv", SPEC, out / "comparison"))


if __name__ == "__main__":
    main()
