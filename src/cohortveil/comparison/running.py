"""Runs a comparison's pieces on all cores."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import count, product
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from cohortveil.comparison.grid import Setting, list_epsilons
from cohortveil.comparison.pieces import Overviews, Pieces, Trials
from cohortveil.comparison.results import Candidate, Failure
from cohortveil.comparison.resume import Store
from cohortveil.comparison.study import Study
from cohortveil.runtime import Record, announce, parallel_map
from cohortveil.runtime.progress import listening
from cohortveil.utility.trial import Trial

_OVERVIEWS, _TRIALS = TypeAdapter(Overviews), TypeAdapter(Trials)
_SPLITS_EXPLAINED = 3


class Tried(Record):
    setting: Setting
    candidate: Candidate
    trials: list[Trial]

    def scores(self, model: str, measure: str) -> np.ndarray:
        return np.array([trial.scores[model].measures[measure] for trial in self.trials])


Trained = dict[tuple[str, float], list[Trial]]


class Results(Record):
    tried: list[Tried]
    """The original comes first."""
    trained: Trained
    """The trials of DP-SGD, by name and epsilon."""
    failed: list[Failure]
    lead: str | None


def run(study: Study, settings: list[Setting], store: Store) -> Results:
    runner, original, splits = Pieces(study, settings), settings[0], range(study.splits if study.researcher else 0)
    plan = study.table.plan
    private = {f"dp-sgd epsilon={epsilon:.12g}": epsilon for epsilon in list_epsilons(plan) if plan.compare.dp_sgd}
    # The libraries' warnings can quote values, and their own threads would fight ours.
    with warnings.catch_warnings(record=True), threadpool_limits(1):
        warnings.simplefilter("ignore")
        alone = Setting(original.name)
        first = {
            f"lead {at}": (_TRIALS, partial(Pieces(study, [alone]).trials, alone, at, None, False)) for at in splits
        }
        lead = _lead(study, [found[""] for found in _run_all("Trying the models", first, store).values()])
        pieces: dict[str, tuple[TypeAdapter[Any], Callable[[], Any]]] = {}
        # Costly and cheap methods take turns, which keeps the estimate of the time left steady.
        for setting in sorted(settings, key=lambda setting: (setting.spec and setting.spec.privacy.k) or 0):
            pieces[setting.name] = _OVERVIEWS, partial(runner.overviews, setting)
            for at in splits:
                work = partial(runner.trials, setting, at, lead, at < _SPLITS_EXPLAINED)
                pieces[f"{setting.name} #{at}"] = _TRIALS, work
        for (name, epsilon), at in product(private.items(), splits):
            pieces[f"{name} #{at}"] = _TRIALS, partial(runner.private_trial, original, at, epsilon)
        found = _run_all("Comparing", pieces, store)
    tried, failed = [], []
    for setting in settings:
        for without, candidate in found[setting.name].items():
            trials = [found[f"{setting.name} #{at}"][without] for at in splits]
            if reasons := [result for result in (candidate, *trials) if isinstance(result, str)]:
                failed.append(Failure(setting.name_without(without), reasons[0]))
                if not without:
                    break
            else:
                tried.append(Tried(setting, candidate, trials))
    trained = {}
    for name, epsilon in private.items():
        trials = [found[f"{name} #{at}"][""] for at in splits]
        if reasons := [result for result in trials if isinstance(result, str)]:
            failed.append(Failure(name, reasons[0]))
        else:
            trained[name, epsilon] = trials
    return Results(tried, trained, failed, lead)


def _run_all(stage: str, pieces: dict[str, tuple[TypeAdapter[Any], Any]], store: Store) -> dict[str, Any]:
    pending, done = {key for key in pieces if not store.has(key)}, count(1)
    if len(pending) < len(pieces):
        stage = f"{stage}, resumed with {len(pieces) - len(pending):,} of {len(pieces):,} pieces done"

    def one(key: str) -> Any:
        with listening(lambda *_: None):  # A method's own stages would hide the whole run's.
            found = store.once(key, *pieces[key])
        if key in pending:
            announce(stage, next(done), len(pending))
        return found

    announce(stage, 0, len(pending))
    return dict(zip(pieces, parallel_map(one, list(pieces)), strict=True))


def _lead(study: Study, results: list[Trial | str]) -> str | None:
    """The model that does best on the original, which is the one that a researcher would take."""
    if not study.researcher:
        return None
    trials = [result for result in results if isinstance(result, Trial)]
    for reason in (result for result in results if isinstance(result, str)):
        raise study.table.plan.refuse("task", reason, "Choose another target, or add rows.")
    measure = study.researcher.outcome.measure
    return max(trials[0].scores, key=lambda model: sum(trial.scores[model].measures[measure] for trial in trials))
