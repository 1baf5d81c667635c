"""The figures of 45 CFR 164.514(b)(2), and the columns that they apply to, for the method and the checker alike."""

from cohortveil.spec.plan import TablePlan

VOUCHED = "nothing-identifying"

OLDEST = 90
"""Ages from this on are one category, and so are the years that would imply them."""
OLDEST_LABEL = f"{OLDEST}+"
EARLY_YEARS = "{} or earlier"

RESTRICTED_ZIPS = (
    *("036", "059", "063", "102", "202", "203", "204", "205", "369", "556", "692", "753"),
    *("772", "790", "821", "823", "830", "831", "878", "879", "884", "890", "893"),
)
"""Three-digit areas of 20,000 people or fewer in the census of 2000 or of 2010."""


def columns_holding(plan: TablePlan, contains: str | None) -> list[str]:
    return [name for name in plan.roles.shared if plan.column(name).contains == contains]
