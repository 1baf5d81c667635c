"""Tests the claims of Kareem and of Kar et al. on public data, and prints the tables of docs/evidence/claims.md.

./run benchmarks/claims.py OUT

It writes two comparisons to OUT. The second needs the `explain` and `train` extras.
"""

import argparse
from pathlib import Path
from typing import Any

from harness import DIABETES, HERE, compared, heading, line

from reference import locate

VITALS = {"meanbp": [0, 200], "hrt": [0, 300], "resp": [0, 90], "temp": [30, 43], "crea": [0, 22], "scoma": [0, 100]}
QUASI = ["age", "sex", "race", "edu", "income"]
KAREEM = {
    "roles": {"quasi": QUASI, "sensitive": list(VITALS), "keep": ["hospdead"], "identifier": ["*"]},
    "columns": {name: {"bounds": bounds, "precision": 1} for name, bounds in VITALS.items()},
    "privacy": {"k": 3, "epsilon": 6.0},
    "method": {"name": "hybrid", "grouping": "mondrian"},
    "task": {"target": "hospdead"},
    "compare": {
        "methods": ["mondrian", "hybrid"],
        "k": [3, 5, 10],
        # The paper's epsilon is for one cell, and ours for a whole patient.
        "epsilon": [round(len(VITALS) * epsilon, 6) for epsilon in (0.01, 0.1, 0.5, 1)],
        "models": ["rf"],
        "without_vulnerable": "none",
    },
}


def kareem(found: dict[str, Any]) -> None:
    original = found["candidates"][0]
    scores = original["models"]["rf"]
    columns = (
        "Setting",
        "ε a cell",
        "Less average risk",
        "Accuracy",
        "Of the original's",
        "AUROC",
        "Of its skill",
        "F1",
    )
    heading(f"Kareem's hybrid; always guessing survival scores {found['design']['baseline_accuracy']:.1%}", *columns)
    for each in found["candidates"]:
        mine = each["models"]["rf"]
        line(
            each["name"].partition(" epsilon")[0],
            f"{each['epsilon'] / len(VITALS):g}" if each["epsilon"] else "",
            f"{1 - each['risk']['average_risk'] / original['risk']['average_risk']:.0%}",
            f"{mine['accuracy']:.1%}",
            f"{mine['accuracy'] / scores['accuracy']:.0%}",
            f"{mine['auroc']:.3f}",
            f"{(mine['auroc'] - 0.5) / (scores['auroc'] - 0.5):.0%}",
            f"{mine['f1']:.2f}",
        )


def kar(found: dict[str, Any]) -> None:
    original, design = found["candidates"][0], found["design"]
    plain = {"name": "No noise", "kl": 0, "scores": original["models"]["nn"], "confusion": original["confusion"]["nn"]}
    columns = ("Setting", "KL", "Accuracy", "F1", "AUROC", "False positives", "False negatives")
    heading(f"Kar's pipeline; always guessing survival scores {design['baseline_accuracy']:.1%}", *columns)
    for point in (plain, *found["sweep"]["points"]):
        scores, ((_, false_positives), (false_negatives, _)) = point["scores"], point["confusion"]
        figures = f"{scores['accuracy']:.1%}", f"{scores['f1']:.3f}", f"{scores['auroc']:.3f}"
        line(point["name"], f"{point['kl']:.2g}", *figures, f"{false_positives:,.0f}", f"{false_negatives:,.0f}")
    print(f"\nChosen: {found['sweep']['chosen']}. Features: {', '.join(design['top_features'])}.")
    print(f"By SHAP: {', '.join(list(original['importance'])[:8])}. Test rows: {design['test_rows']:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    kareem(compared(locate("support2/support2.csv.gz"), KAREEM, out / "kareem"))
    kar(compared(DIABETES, HERE / "kar.toml", out / "kar"))


if __name__ == "__main__":
    main()
