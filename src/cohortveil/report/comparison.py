"""A comparison's report.html."""

from cohortveil.comparison.results import ORIGINAL, Comparison
from cohortveil.report.comparison_charts import Charts
from cohortveil.report.comparison_masked import mask_comparison, say_at_risk
from cohortveil.report.pages import fill


def render(found: Comparison) -> str:
    found = mask_comparison(found)
    name = found.recommended or next((each.name for each in found.candidates if each.data == "FA"), ORIGINAL)
    return fill(
        "comparison.html",
        found=found,
        design=found.design,
        original=found.candidate(ORIGINAL),
        shown=found.candidate(name),
        charts=Charts(found, name),
        say_at_risk=say_at_risk,
    )
