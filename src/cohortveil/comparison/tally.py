"""Turns the splits' scores into means, intervals and tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from cohortveil.cohort import Floats
from cohortveil.comparison.results import BETTER, UNCLEAR, WORSE, Anova, Burden, Candidate, Difference
from cohortveil.comparison.running import Tried
from cohortveil.comparison.study import Study
from cohortveil.utility.results import ALPHA, Interval
from cohortveil.utility.scores import LOWER_IS_BETTER
from cohortveil.utility.significance import Tested, anova, corrected_t, holm, mean_interval, t_or_mann_whitney

_TESTED = ("auroc", "accuracy", "precision", "recall", "f1", "r2", "rmse")
_PLAIN_DAMAGE = 0.01


def test(study: Study, first: Floats, second: Floats) -> Tested:
    return (t_or_mann_whitney if study.paper else corrected_t)(first, second)


def with_models(study: Study, tried: Tried, original: Tried, lead: str) -> Candidate:
    trials, models = tried.trials, tried.trials[0].scores
    importance, ranked_before = _importance(tried), _importance(original)
    rankings = [list(ranking.values()) for ranking in (importance, ranked_before)]
    comparable = all(len(set(ranking)) > 1 for ranking in rankings)

    def mean(field: str, model: str) -> np.ndarray:
        return np.mean([getattr(trial.scores[model], field) for trial in trials], axis=0)

    def interval(model: str, measure: str) -> Interval:
        least = float(mean("auroc_variance", model)) if measure == "auroc" else 0.0
        low, high = mean_interval(tried.scores(model, measure), least)
        return low if measure == "r2" else max(low, 0.0), high if measure in ("rmse", "mae") else min(high, 1.0)

    return replace(
        tried.candidate,
        models={m: {name: float(tried.scores(m, name).mean()) for name in models[m].measures} for m in models},
        intervals={m: {name: interval(m, name) for name in models[m].measures} for m in models},
        roc={model: tuple(mean("roc", model).tolist()) for model in models if models[model].roc},
        confusion={model: mean("confusion", model).tolist() for model in models if models[model].confusion},
        importance=dict(sorted(importance.items(), key=lambda item: -item[1])),
        ranking_agreement=float(stats.spearmanr(*rankings).statistic) if comparable else None,
        subgroups=tuple(_subgroups(study, tried, original, lead)),
    )


def _importance(tried: Tried) -> dict[str, float]:
    found = [trial.importance for trial in tried.trials if trial.importance]
    return {name: float(np.mean([each[name] for each in found])) for name in found[0]} if found else {}


def _subgroups(study: Study, tried: Tried, original: Tried, lead: str) -> Iterator[Burden]:
    """A subgroup has a score only if every split's test rows held enough of it."""
    before, after = (np.array([trial.subgroups[lead] for trial in side.trials], float).T for side in (original, tried))
    for at, burden in enumerate(tried.candidate.subgroups):
        if at < len(after) and not np.isnan(before[at] + after[at]).any():
            found = test(study, before[at], after[at])
            burden = replace(burden, score=float(after[at].mean()), change=found.change, change_interval=found.interval)
        yield burden


def measure_differences(study: Study, every: Sequence[Tried]) -> tuple[Difference, ...]:
    """Wei's four comparisons. Holm's correction covers all the pairs of one model and measure."""
    found, pairs = [], list(_pairs(every))
    for model, measure in _list_tested(every[0]):
        tests = [test(study, first.scores(model, measure), second.scores(model, measure)) for first, second in pairs]
        for (first, second), tested, p in zip(pairs, tests, holm([tested.p for tested in tests]), strict=True):
            base = abs(float(first.scores(model, measure).mean()))
            found.append(
                Difference(
                    pair=f"{first.candidate.data} with {second.candidate.data}",
                    first=first.candidate.name,
                    second=second.candidate.name,
                    model=model,
                    measure=measure,
                    change=tested.change,
                    change_percent=100 * tested.change / base if base else None,
                    interval=tested.interval,
                    test=tested.test,
                    p=tested.p,
                    p_holm=float(p),
                    verdict=_verdict(tested, p, measure),
                )
            )
    return tuple(found)


def _verdict(tested: Tested, p_holm: float, measure: str) -> str:
    """With few splits and many pairs Holm's correction can excuse a ruined model, so plain damage needs none."""
    lower_is_better = measure in LOWER_IS_BETTER
    if p_holm < ALPHA:
        return WORSE if (tested.change > 0) == lower_is_better else BETTER
    return WORSE if not lower_is_better and tested.interval[1] < -_PLAIN_DAMAGE else UNCLEAR


def _list_tested(original: Tried) -> list[tuple[str, str]]:
    models = original.trials[0].scores
    return [(model, measure) for model in models for measure in _TESTED if measure in models[model].measures]


def _pairs(every: Sequence[Tried]) -> Iterator[tuple[Tried, Tried]]:
    named, original = {tried.candidate.name: tried for tried in every}, every[0]
    for tried in every[1:]:
        if tried.candidate.data != "FA-NV":
            yield original, tried
            continue
        if unprotected := named.get(original.setting.name_without(tried.candidate.without or "")):
            yield unprotected, tried
        yield named[tried.setting.name], tried


def run_anovas(every: Sequence[Tried]) -> Iterator[Anova]:
    """Kareem's test across each method's settings."""
    by_method = defaultdict(list)
    for tried in every:
        if tried.candidate.data == "FA":
            by_method[tried.candidate.method].append(tried)
    for method, settings in by_method.items():
        for model, measure in _list_tested(every[0]) if len(settings) > 1 else ():
            yield Anova(method, model, measure, *anova([tried.scores(model, measure) for tried in settings]))
