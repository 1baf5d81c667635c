"""The pieces of a comparison's work. Each gives a result, or the reason for none, for a setting and its NV sets."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from cohortveil.core.comparison import Candidate
from cohortveil.core.errors import CohortveilError, fault, is_out_of_memory
from cohortveil.core.threads import cores
from cohortveil.methods.private import DEFAULT_DELTA
from cohortveil.study.comparing.grid import Setting
from cohortveil.study.comparing.made import Made, make
from cohortveil.study.comparing.overview import overview
from cohortveil.study.comparing.plan import Plan
from cohortveil.study.releasing.summarize import summarize
from cohortveil.table.codes import Bools
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.trial import Researcher, Trial

T = TypeVar("T")
Overviews = dict[str, Candidate | str]
Trials = dict[str, Trial | str]

_Sets = tuple[Callable[[str], Bools], Callable[[str], tuple[Sheet, Sheet]]]
"""By the kind of vulnerable rows that are left out: the rows kept, and the sheets to train and to test on."""

_SPLIT, _MATCH, _MODELS = range(3)


class Jobs:
    def __init__(self, plan: Plan, settings: list[Setting]) -> None:
        self._plan = plan
        self._locks = {setting: threading.Lock() for setting in settings}
        self._made = lru_cache(cores() + 1)(lambda setting: make(plan, setting))
        self._matched = lru_cache(5 * cores() + 5)(self._match)
        self._sets = self._as_in_the_paper if plan.paper else self._held_out

    @property
    def _researcher(self) -> Researcher:
        assert self._plan.researcher
        return self._plan.researcher

    def overviews(self, setting: Setting) -> Overviews:
        def prepare() -> Callable[[str], Candidate]:
            made = self._whole(setting)
            summary = summarize(made.draft, made.draft.files.__getitem__)[0] if made.draft else None
            return lambda without: overview(self._plan, setting, made, summary, without)

        return _each(setting, prepare)

    def trials(self, setting: Setting, split: int, lead: str | None, explain: bool) -> Trials:
        researcher, seed = self._researcher, int(self._plan.chance(_MODELS, split).integers(2**31))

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
        researcher, delta = self._researcher, self._plan.table.spec.privacy.delta or DEFAULT_DELTA

        def trial() -> Trial:
            _, sheets = self._sets(original, split)
            return researcher.private_trial(*sheets(""), epsilon, delta)

        return {"": _attempt(trial)}

    def _whole(self, setting: Setting) -> Made:
        if not self._plan.paper:
            return make(self._plan, setting)
        with self._locks[setting]:
            return self._made(setting)

    def _held_out(self, setting: Setting, split: int) -> _Sets:
        """People are held out first. Nothing about them reaches the method, the matching or the encoder."""
        plan, researcher = self._plan, self._researcher
        lottery = researcher.lottery(plan.sheet, plan.chance(_SPLIT, split))
        train, test = lottery.split(plan.most_rows)
        # A sample has more rows at risk than its table, so the original's are found before sampling.
        given = np.flatnonzero(train if setting.spec else lottery.training)
        made, asked = make(plan, setting, given), researcher.usable(plan.sheet.take(test))

        def sheets(without: str) -> tuple[Sheet, Sheet]:
            rows = made.kept(without) if setting.spec else made.kept(without) & train[given]
            return researcher.matched(researcher.usable(made.sheet.take(rows)), plan.chance(_MATCH, split)), asked

        return made.kept, sheets

    def _as_in_the_paper(self, setting: Setting, split: int) -> _Sets:
        """The whole table is anonymized and matched, and then split."""
        plan, researcher = self._plan, self._researcher

        def sheets(without: str) -> tuple[Sheet, Sheet]:
            sheet = self._matched(setting, without)
            train, test = researcher.lottery(sheet, plan.chance(_SPLIT, split)).split(plan.most_rows)
            return sheet.take(train), sheet.take(test)

        return self._whole(setting).kept, sheets

    def _match(self, setting: Setting, without: str) -> Sheet:
        researcher, made = self._researcher, self._whole(setting)
        return researcher.matched(researcher.usable(made.sheet.take(made.kept(without))), self._plan.chance(_MATCH))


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
