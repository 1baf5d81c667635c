"""Results as tables and bars in a notebook. Notebooks get forwarded too, so counts are masked as in the reports."""

from typing import Any

from cohortveil.core.answers import Answer
from cohortveil.core.attacks import Attacks
from cohortveil.core.comparison import Comparison
from cohortveil.core.proposal import Proposal
from cohortveil.core.results import Assessment, Result, Summary, Verification
from cohortveil.report import attack_findings as findings
from cohortveil.report.answers import by_group
from cohortveil.report.comparison_masked import masked
from cohortveil.report.html import bands, release_values
from cohortveil.report.mask import Mask, rows_mask
from cohortveil.report.pages import page
from cohortveil.report.verdict import sign_off_lines


def html(result: Result) -> str | None:
    """None leaves the notebook to show the plain text."""
    values: dict[str, Any]
    match result:
        case Summary():
            values = release_values(None, result)
        case Assessment():
            rows = rows_mask(result)
            people = Mask() if result.unit == "people" else rows
            values = {"before": result, "after": None, "summary": None, "rows": rows, "people": people}
            values["bands"] = bands(result)
        case Comparison():
            values = {"found": masked(result)}
        case Attacks():
            values = {"say": findings, "part": "section"}
        case Verification():
            values = {"signed": list(sign_off_lines(result.sign_offs))}
        case Answer():
            values = {"answers": [(group or "Everyone", *figures) for group, *figures in by_group(result)]}
        case Proposal():
            values = {}
        case _:
            return None
    return page("notebook.html", **{"kind": type(result).__name__, "found": result, **values})
