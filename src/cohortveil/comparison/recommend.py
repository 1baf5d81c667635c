"""Chooses among the candidates that meet the steward's rule, and says why."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortveil.cohort import Floats
from cohortveil.comparison.results import Design, Sweep
from cohortveil.comparison.running import Tried
from cohortveil.comparison.study import Study
from cohortveil.comparison.tally import test
from cohortveil.text.words import MEASURES, MODEL_NAMES, listed, percent
from cohortveil.utility.results import ALPHA
from cohortveil.utility.significance import OVERLAP

_TOO_SMALL_TO_MATTER, _SMALL = 0.001, 0.005
_EQUAL_LOSS = 1.01


@dataclass(frozen=True)
class Choice:
    best: Tried | None
    reason: str
    tied: tuple[str, ...] = ()


def recommend(study: Study, every: Sequence[Tried], design: Design | None, sweep: Sweep | None) -> Choice:
    eligible = [tried for tried in every if tried.candidate.meets_rule]
    if not eligible:
        return Choice(None, "No candidate meets the spec's rule, so none is recommended.")
    rule = "the rule"
    if sweep and sweep.limits:
        rule += " and the limits on KL"
        within = {point.name for point in sweep.points if sweep.limits[0] <= (point.kl or 0) <= sweep.limits[1]}
        if not (eligible := [tried for tried in eligible if tried.candidate.name in within]):
            return Choice(None, "No candidate that meets the spec's rule has its KL within the sweep's limits.")
    among = (
        f"Of the {len(eligible):,} candidates that meet {rule}," if len(eligible) > 1 else f"Alone in meeting {rule},"
    )
    if not design:
        best = min(eligible, key=_loss)
        tied = _others(best, [tried for tried in eligible if _loss(tried) <= _EQUAL_LOSS * _loss(best)])
        ties = f", in a tie with {_few(tied)}" if tied else ""
        return Choice(
            best, f"{among} {best.candidate.name} loses least{_say_loss(best)}{ties}; there is no [task].", tied
        )
    scores = {tried: tried.scores(design.lead_model, design.measure) for tried in (every[0], *eligible)}
    top = max(eligible, key=lambda tried: scores[tried].mean())
    level = [tried for tried in eligible if _level(study, scores[top], scores[tried])]
    best = min(level, key=lambda tried: (_loss(tried), -scores[tried].mean()))
    tied, name = _others(best, level), best.candidate.name
    score = (
        f"the best {MEASURES[design.measure]} ({MODEL_NAMES[design.lead_model]}: {scores[best].mean():.3f}, "
        f"against {scores[every[0]].mean():.3f} on the original)"
    )
    if not tied:
        return Choice(best, f"{among} {name} has {score}{_say_loss(best, ', for a loss of ', '')}.")
    reason = f"{among} {name} is tied with {_few(tied)} for {score}"
    return Choice(best, f"{reason}{_say_loss(best, ', and loses least of them (')}.", tied)


def _level(study: Study, top: Floats, other: Floats) -> bool:
    """Scores that swing widely are not significantly lower, yet are no tie: the gap must be small too."""
    found, error = test(study, top, other), top.std(ddof=1) * (1 / len(top) + OVERLAP) ** 0.5
    return -found.change < _TOO_SMALL_TO_MATTER or (found.p >= ALPHA and -found.change <= max(error, _SMALL))


def _few(names: Sequence[str]) -> str:
    return listed(names) if len(names) < 3 else f"{len(names):,} others"


def _loss(tried: Tried) -> float:
    return float("inf") if tried.candidate.cost is None else tried.candidate.cost


def _say_loss(tried: Tried, before: str = " (", after: str = ")") -> str:
    cost, what = tried.candidate.cost, " of the information" * bool(tried.candidate.with_facts)
    return "" if cost is None else f"{before}{percent(cost, 2)}{what}{after}"


def _others(best: Tried, level: Sequence[Tried]) -> tuple[str, ...]:
    return tuple(tried.candidate.name for tried in level if tried is not best)
