"""The candidates that no other beats on both risk and loss."""

from collections.abc import Iterable

from cohortveil.comparison.results import Candidate
from cohortveil.methods import guarantee_given

_DIGITS = 9  # Equal figures, summed in another order, differ beyond these.


def on_one_scale(candidate: Candidate) -> bool:
    """Noise makes rows unique, so class sizes measure risk only under k-anonymity."""
    verdict = candidate.guarantee if candidate.data == "FA" and candidate.loss is not None else None
    return verdict is not None and guarantee_given(candidate.method, verdict).forms_classes


def find_frontier(candidates: Iterable[Candidate], knows: int = 0) -> set[str]:
    points = {
        each.name: (round(each.average_risk(knows), _DIGITS), round(each.cost or 0.0, _DIGITS))
        for each in candidates
        if on_one_scale(each)
    }
    return {
        name
        for name, own in points.items()
        if not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points.values())
    }
