"""Whole patients: the histories workload, as one copy and as ten."""

from pathlib import Path
from typing import Any

from harness import Bench, heading, line

from reference import load_spec


def patients(bench: Bench) -> None:
    columns = "Tables", "`knows`", "Copies", "Rows", "Codes' information kept", "Rows removed", "Seconds"
    heading("Whole patients", *columns, "Time over one copy's", "Peak MB")
    for name, stays, knows in (("Diagnoses", False, 1), ("Diagnoses", False, 2), ("And stays, shifted", True, 1)):
        runs = []
        for copies in (1, 10):
            folder = bench.workload("histories", copies)
            if copies == 1:  # It compiles what is still missing.
                bench.ours(folder / "patients.csv", _spec(folder, stays), {"knows": knows})
            runs.append(run := bench.ours(folder / "patients.csv", _spec(folder, stays), {"knows": knows}))
            rows = sum(table["input_rows"] for table in run.result["tables"])
            codes = next(column for column in run.result["columns"] if column["name"] == "diagnoses.code")
            kept = f"{codes['bits_kept'] / codes['bits']:.3f}", f"{run.result['removed_rows'] / rows:.1%}"
            times = f"{run.seconds:.1f}", f"{run.seconds / runs[0].seconds:.1f}"
            line(name, knows, copies, f"{rows:,}", *kept, *times, f"{run.peak_mb:,.0f}")


def _spec(folder: Path, stays: bool) -> dict[str, Any]:
    spec, key = load_spec("histories.toml"), {"encounter_id": {"action": "pseudonymize"}}
    if stays:
        facts, dates = ["admission_type_id", "medical_specialty", "readmitted"], ["admitted", "discharged"]
        spec["tables"]["diagnoses"]["columns"] |= key
        spec["tables"]["stays"] = {
            "roles": {"identifier": ["row", "encounter_id"], "facts": facts + dates},
            "columns": key | {name: {"action": "shift"} for name in dates},
        }
    for name, table in spec["tables"].items():
        table["file"] = str(folder / f"{name}.csv")
    return spec
