"""The attacker who knows a patient's quasi-identifiers and her most telling facts.

She weighs each released history by how likely its labels are to hide what she knows. Which facts are the most telling,
and which histories she then names, is decided from the release alone. Her way of doing so is chosen on other targets.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.attacks.histories import Candidates, Entries, Histories, Sheet
from cohortveil.attacks.likeness import Likeness, Value
from cohortveil.attacks.linkage import allow
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.timeline import Timeline
from cohortveil.attacks.traits import read_trait
from cohortveil.cohort import Floats, Ints
from cohortveil.cohort.kinds import as_category
from cohortveil.folder.layout import ROWS
from cohortveil.methods.patients.shortening import find_bands
from cohortveil.runtime import announce, quoted
from cohortveil.spec.roles import outside_the_rule
from cohortveil.text.words import say_facts

_SETS_KEPT = 16
_TIE = 1e-6
_TRUSTS = (0.0, 0.5, 1.0)
"""Naive Bayes counts alike hints twice. How far to believe it in choosing the facts depends on the table."""


Fact = tuple[Value, ...]


class _Guess(NamedTuple):
    chance: float
    """That one of its histories is hers, as she reckons it."""
    facts: Sequence[Fact]
    histories: Ints


def facts(*scenarios: Scenario) -> Attack:
    """In all her rows of all the tables, if the rule is about those. Where there are no facts, kept columns serve."""
    histories, promised = Histories.as_promised(scenarios), scenarios[0].plan.has_facts
    sheets, names = [], []
    for table, own in enumerate(scenarios):
        sets = own.plan.list_facts() if promised else [(name,) for name in outside_the_rule(own.plan)]
        sets = [each for each in sets if own.own(each) and set(each) <= own.traits.keys() - set(own.plan.dated_facts)]
        if columns := [each[0] for each in sets if len(each) == 1]:
            sheets.append(histories.read_sheet(table, columns, sets))
        names += [*columns, *own.own(own.plan.dated_facts)]
    if any(own.plan.dated_facts for own in scenarios):
        sheets += Timeline.of(histories).list_sheets()
    if not sheets and not histories.link:
        raise DoesNotApply("No other column is kept.")
    among = [quoted(names)] if names else []
    if histories.link:
        sheets.append(_count_rows(histories))
        among.append("about how many rows she has")
    return _attack("facts", histories, histories.draw("linkage"), sheets, " and ".join(among), promised)


def intervals(*scenarios: Scenario) -> Attack:
    """The same attacker, whose only facts are the days from a patient's anchor to a date, or between two in a row."""
    timeline = Timeline.of(histories := Histories.as_linked(scenarios))
    if not len(dated := np.flatnonzero(timeline.count_events())):
        raise DoesNotApply("No kept column or fact is a date that was shifted or released as days.")
    among = f"the days since her anchor, and between the dates of one row, in {quoted(timeline.names)}"
    promised = any(own.plan.dated_facts for own in scenarios)
    sheets = list(timeline.list_sheets())
    return _attack("intervals", histories, histories.draw("intervals", dated), sheets, among, promised)


def _count_rows(histories: Histories) -> Sheet:
    """Each table's number of rows, in doubling bands. The attacker is taken to know how many were released."""
    traits, everyone = [], np.arange(len(histories.holder))
    for own, entries in zip(histories.scenarios, histories.entries, strict=True):
        bands = pl.Series(own.plan.qualify(ROWS), find_bands(entries.sizes)).cast(pl.String)
        traits.append(read_trait(as_category(bands), bands, None, bands))
    return Sheet(traits, everyone, everyone, Entries.of(everyone, len(everyone)), [(at,) for at in range(len(traits))])


def _attack(
    name: str, histories: Histories, targets: Ints, sheets: Sequence[Sheet], among: str, promised: bool
) -> Attack:
    first, knows = histories.first, histories.first.plan.knows or 1
    knows = knows if histories.link else min(knows, sum(len(sheet.facts) for sheet in sheets))
    scores, used = np.zeros((1 + len(_TRUSTS), len(targets))), Counter[str]()
    for done, (at, guesses) in enumerate(_guess(histories, targets, sheets, knows)):
        announce(f"Attacking: {name}", done, len(targets))
        scores[:, at] = [histories.score(targets[at], guess.histories) for guess in guesses]
        values = [value for fact in guesses[0].facts for value in fact]
        used.update(list(dict.fromkeys(sheets[own.sheet].traits[own.column].column.name for own in values)))
    halves = np.array_split(scores, 2, axis=1)
    chosen = [own[other.sum(axis=1).argmax()] for own, other in zip(halves, halves[::-1], strict=True)]
    quasi = [column for own in histories.quasi for column in own]
    telling = f"the {say_facts(knows)} that would tell most of her, among {among}"
    return first.found_rows(
        name,
        f"{quoted(quasi)}, and {telling}" if quasi else telling,
        first.origin[targets],
        np.concatenate(chosen),
        **allow(first, covered=promised),
        figures={"facts": knows, "by_labels_alone": float(scores[0].mean()), "most_telling": dict(used.most_common())},
    )


def _guess(
    histories: Histories, targets: Ints, sheets: Sequence[Sheet], knows: int
) -> Iterator[tuple[int, list[_Guess]]]:
    """For each target, the best guess by her facts' labels alone; then by the whole histories, at each trust."""
    likeness = Likeness(sheets, len(histories.holder))
    for possible, alike in histories.weigh_classes(targets):
        candidates = [sheet.among(possible) for sheet in sheets]
        for at, prior in alike:
            hers, fits = _weigh_facts(candidates, histories.of_rows[0][targets[at]])
            found = []
            for chosen, weights in _list_telling(prior, fits, knows):
                chance, crowd = weights.max() / weights.sum(), possible[weights >= (1 - _TIE) * weights.max()]
                known = [hers[fact] for fact in chosen]
                logs = likeness.log_lift(crowd, [value for fact in known for value in fact])
                sharper = chance / np.exp(np.outer(_TRUSTS, logs)).mean(axis=1)
                found.append([_Guess(chance, known, crowd), *(_Guess(c, known, crowd[logs >= -_TIE]) for c in sharper)])
            yield at, [max(way, key=lambda guess: guess.chance) for way in zip(*found, strict=True)]


def _weigh_facts(candidates: Sequence[Candidates], history: int) -> tuple[list[Fact], Floats]:
    """The distinct facts of a history, and how well each fits each candidate."""
    found: dict[Fact, None] = {}
    fits = []
    for at, own in enumerate(candidates):
        for truth in own.sheet.list_truths(history):
            values = [Value(at, column, value) for column, value in enumerate(truth.tolist())]
            hers = {tuple(values[column] for column in columns): columns for columns in own.sheet.facts}
            if new := {fact: columns for fact, columns in hers.items() if fact not in found}:
                fits.append(own.weigh(truth, list(new.values())))
                found |= dict.fromkeys(new)
    return list(found), np.concatenate(fits)


def _list_telling(prior: Floats, fits: Floats, knows: int) -> list[tuple[tuple[int, ...], Floats]]:
    """The sets of up to `knows` facts that leave the fewest histories in effect, each with its weights on them."""
    found: dict[tuple[int, ...], Floats] = {(): prior}
    newest, squares = dict(found), fits * fits
    for _ in range(knows):
        sets, weights = list(newest), np.array(list(newest.values()))
        sums = (weights @ fits.T).astype(np.float64)
        sureness, newest = (weights * weights) @ squares.T / np.maximum(sums * sums, 1e-30), {}
        for at in np.argsort(-sureness, axis=None, kind="stable"):
            old, fact = divmod(int(at), len(fits))
            if len(newest) == _SETS_KEPT or not sums[old, fact]:
                break
            if fact not in sets[old]:
                newest[tuple(sorted((*sets[old], fact)))] = weights[old] * fits[fact]
        if not newest:
            break
        found |= newest
    return list(found.items())
