"""Results as tables and bars in a notebook. Notebooks get forwarded too, so counts are masked as in the reports."""

from typing import Any

from cohortveil.attacks import findings
from cohortveil.attacks.results import Attacks
from cohortveil.check.results import Verification
from cohortveil.comparison.results import Comparison
from cohortveil.dp.results import Answer
from cohortveil.proposal.results import Proposal
from cohortveil.releases.results import Summary
from cohortveil.report.comparison_masked import mask_comparison
from cohortveil.report.pages import fill
from cohortveil.report.release import list_bands, release_values
from cohortveil.report.sentences import say_sign_offs
from cohortveil.risk.results import Assessment, people_mask, rows_mask
from cohortveil.runtime import Result


def render(result: Result) -> str | None:
    """None leaves the notebook to show the plain text."""
    values: dict[str, Any]
    match result:
        case Summary():
            values = release_values(result)
        case Assessment():
            people = people_mask(result)
            rows = rows_mask(result) if result.unit == "people" else people
            values = {"before": result, "after": None, "summary": None, "rows": rows, "people": people}
            values["bands"] = list_bands(result)
        case Comparison():
            values = {"found": mask_comparison(result)}
        case Attacks():
            values = {"say": findings, "part": "section"}
        case Verification():
            values = {"signed": list(say_sign_offs(result.sign_offs))}
        case Answer():
            values = {"answers": [(group or "Everyone", *figures) for group, *figures in result.by_group()]}
        case Proposal():
            values = {}
        case _:
            return None
    return fill("notebook.html", **{"kind": type(result).__name__, "found": result, **values})
