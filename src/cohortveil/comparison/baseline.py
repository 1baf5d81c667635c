"""What a comparison says of the input itself: the design, who has the outcome, and the balance of matching."""

from collections.abc import Iterator

import numpy as np

from cohortveil.comparison.results import Balance, Design, OutcomeRate
from cohortveil.comparison.running import Tried
from cohortveil.comparison.study import Study
from cohortveil.utility.importance import importance_by
from cohortveil.utility.models import COSTLY
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.significance import two_proportions
from cohortveil.utility.terms import tabulate_baseline, terms_of
from cohortveil.utility.trial import Researcher


def design(study: Study, researcher: Researcher, original: Tried, lead: str) -> Design:
    outcome, trial, costly = researcher.outcome, original.trials[0], researcher.costly_rows
    fewer = f", trained on a sample of about {costly:,} rows" if costly and trial.training_rows > costly else ""
    split = researcher.matched(researcher.usable(study.sheet), study.rng()) if study.paper else study.sheet
    lottery = researcher.lottery(split, study.rng())
    truth = np.sum(trial.scores[lead].confusion, axis=1) if outcome.classes else None
    return Design(
        target=outcome.column.name,
        kind=outcome.kind,
        classes=outcome.classes,
        protocol=researcher.settings.protocol,
        splits=study.splits,
        lead_model=lead,
        measure=outcome.measure,
        models={model: researcher.size.describe(model) + fewer * (model in COSTLY) for model in trial.scores},
        features=len(researcher.features),
        sampled=not lottery.sample(study.most_rows)[lottery.training].all(),
        training_rows=trial.training_rows,
        test_rows=trial.test_rows,
        baseline_accuracy=None if truth is None else float(truth.max() / truth.sum()),
        importance_by=importance_by(),
        top_features=trial.features,
    )


def measure_outcome_rates(study: Study, researcher: Researcher) -> Iterator[OutcomeRate]:
    """Whether the vulnerable have the outcome more often than the rest."""
    if not researcher.outcome.classes:
        return
    cases = researcher.outcome.cases(study.sheet.values[researcher.outcome.column.name])
    known, everyone = ~np.isnan(cases), float(np.nanmean(cases))
    for kind, rows in study.vulnerable.items():
        own = study.joined.spread(rows, study.joined.counted, study.joined.join.base)
        sides = own & known, ~own & known
        cells = [side & (cases == flag) for side in sides for flag in (0, 1)]
        if not all(side.any() for side in sides) or any(map(study.sheet.is_small, cells)):
            yield OutcomeRate(kind, int(rows.sum()), None, None, everyone, None, None)
            continue
        (hits, size), (others, rest) = ((float(cases[side].sum()), int(side.sum())) for side in sides)
        z, p = two_proportions(hits, size, others, rest)
        yield OutcomeRate(kind, int(rows.sum()), hits / size, others / rest, everyone, z, p)


def measure_balance(study: Study, researcher: Researcher) -> Balance | None:
    """Of the whole input, matched as each training set is."""
    if not researcher.settings.match_on:
        return None
    terms, before = terms_of(study.sheet, researcher.settings.match_on), researcher.usable(study.sheet)
    after = researcher.matched(before, study.rng())

    def sides(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
        return researcher.outcomes(sheet) == 1, researcher.outcomes(sheet) == 0

    cases = int(sides(before)[0].sum())
    tables = tabulate_baseline(before, terms, *sides(before)), tabulate_baseline(after, terms, *sides(after))
    return Balance(cases, before.rows - cases, after.rows - cases, *tables)
