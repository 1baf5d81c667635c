"""The people at risk for each number of facts, masked as the report masks them."""

from typing import Any

from cohortveil.check.results import Known
from cohortveil.risk.results import Assessment, mask_exposed, people_mask
from cohortveil.text.mask import share

_ESTIMATED_FROM = 1200


def list_curve(before: Assessment, after: Assessment | None = None) -> list[list[dict[str, Any]]]:
    """For no further fact, one, and so on: each side's `count` and `text`, and a `share` that is fit to be drawn."""
    mask = people_mask(after or before)

    def show(side: Assessment, known: Known) -> dict[str, Any]:
        if known.estimate:
            part = share(known.at_risk, side.people, _ESTIMATED_FROM)
            return {"count": "an estimate", "text": part.text, "share": float(part)}
        first = side is before and not known.facts
        count = mask_exposed(before, mask, "facts")["facts"] if first else mask(known.at_risk)
        part = count / mask(side.people)
        return {"count": count.text, "text": part.text, "share": float(part)}

    sides = [[show(side, known) for known in side.known] for side in (before, after) if side and side.known]
    return [list(row) for row in zip(*sides, strict=True)]
