"""The pieces of a comparison's work. Each gives a result, or the reason for none, for a setting and its NV sets."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from cohortveil.cohort import Bools
from cohortveil.comparison.data_set import DataSet, make_data_set
from cohortveil.comparison.grid import Setting
from cohortveil.comparison.overview import survey_candidate
from cohortveil.comparison.results import Candidate
from cohortveil.comparison.study import Study
from cohortveil.methods.private import DEFAULT_DELTA
from cohortveil.runtime import CohortveilError, cores, fault
from cohortveil.runtime.errors import is_out_of_memory
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.trial import Researcher, Trial

T = TypeVar("T")
Overviews = dict[str, Candidate | str]
Trials = dict[str, Trial | str]

_Sets = tuple[Callable[[str], Bools], Callable[[str], tuple[Sheet, Sheet]]]
"""By the kind of vulnerable rows that are left out: the rows kept, and the sheets to train and to test on."""

_SPLIT, _MATCH, _MODELS = range(3)


class Pieces:
    def __init__(self, study: Study, settings: list[Setting]) -> None:
        self._study = study
        self._locks = {setting: threading.Lock() for setting in settings}
        self._data_sets = lru_cache(cores() + 1)(lambda setting: make_data_set(study, setting))
        self._matched = lru_cache(5 * cores() + 5)(self._match)
        self._sets = self._as_in_the_paper if study.paper else self._held_out

    @property
    def _researcher(self) -> Researcher:
        assert self._study.researcher
        return self._study.researcher

    def overviews(self, setting: Setting) -> Overviews:
        return _each(setting, lambda: partial(survey_candidate, self._study, setting, self._whole(setting)))

    def trials(self, setting: Setting, split: int, lead: str | None, explain: bool) -> Trials:
        researcher, seed = self._researcher, int(self._study.rng(_MODELS, split).integers(2**31))

        def prepare() -> Callable[[str], Trial]:
            kept, sheets = self._sets(setting, split)
            done: dict[bytes, Trial] = {}

            def trial(without: str) -> Trial:
                if (rows := kept(without).tobytes()) not in done:  # Often no row is vulnerable.
                    done[rows] = researcher.trial(*sheets(without), seed, lead, explain and not without)
                return done[rows]

            return trial

        return _each(setting, prepare)

    def private_trial(self, original: Setting, split: int, epsilon: float) -> Trials:
        researcher, delta = self._researcher, self._study.table.plan.privacy.delta or DEFAULT_DELTA

        def trial() -> Trial:
            _, sheets = self._sets(original, split)
            return researcher.private_trial(*sheets(""), epsilon, delta)

        return {"": _attempt(trial)}

    def _whole(self, setting: Setting) -> DataSet:
        if not self._study.paper:
            return make_data_set(self._study, setting)
        with self._locks[setting]:
            return self._data_sets(setting)

    def _held_out(self, setting: Setting, split: int) -> _Sets:
        """People are held out first. Nothing about them reaches the method, the matching or the encoder."""
        study, researcher = self._study, self._researcher
        lottery = researcher.lottery(study.sheet, study.rng(_SPLIT, split))
        train, test = lottery.split(study.most_rows)
        # A sample has more rows at risk than its table, so the original's are found before sampling.
        given = np.flatnonzero(train if setting.spec else lottery.training)
        data_set, asked = make_data_set(study, setting, given), researcher.usable(study.sheet.take(test))

        def sheets(without: str) -> tuple[Sheet, Sheet]:
            rows = data_set.kept(without) if setting.spec else data_set.kept(without) & train[given]
            return researcher.matched(researcher.usable(data_set.sheet.take(rows)), study.rng(_MATCH, split)), asked

        return data_set.kept, sheets

    def _as_in_the_paper(self, setting: Setting, split: int) -> _Sets:
        """The whole table is anonymized and matched, and then split."""
        study, researcher = self._study, self._researcher

        def sheets(without: str) -> tuple[Sheet, Sheet]:
            sheet = self._matched(setting, without)
            train, test = researcher.lottery(sheet, study.rng(_SPLIT, split)).split(study.most_rows)
            return sheet.take(train), sheet.take(test)

        return self._whole(setting).kept, sheets

    def _match(self, setting: Setting, without: str) -> Sheet:
        researcher, data_set = self._researcher, self._whole(setting)
        return researcher.matched(
            researcher.usable(data_set.sheet.take(data_set.kept(without))), self._study.rng(_MATCH)
        )


def _each(setting: Setting, prepare: Callable[[], Callable[[str], T]]) -> dict[str, T | str]:
    work = _attempt(prepare)
    if isinstance(work, str):
        return dict.fromkeys(("", *setting.without), work)
    return {without: _attempt(partial(work, without)) for without in ("", *setting.without)}


def _attempt(work: Callable[[], T]) -> T | str:
    """One candidate's failure does not end the rest."""
    try:
        return work()
    except CohortveilError as error:
        return str(error).partition("\n")[0]
    except Exception as error:
        if is_out_of_memory(error):
            raise  # The next run may have the memory, so this is not kept as the candidate's result.
        return fault(error).problem
