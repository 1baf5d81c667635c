"""Runs every attack that applies, and says why the others do not. An attack has its function's name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from cohortveil.attacks import inference, intersection, linkage, membership
from cohortveil.attacks.facts import facts
from cohortveil.attacks.results import Attack, NotRun
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.sequences import sequences
from cohortveil.attacks.singling import singling_out
from cohortveil.cohort import Ints
from cohortveil.runtime import CohortveilError, Record, announce

T = TypeVar("T")

Anonymize = Callable[[Ints], Scenario]
"""Runs the release's method on these rows of the people."""


class Battery(Record):
    attacks: list[Attack] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)

    def attempt(self, name: str, work: Callable[[], Iterable[T]]) -> list[T]:
        announce(f"Attacking: {name.replace('_', ' ')}")
        try:
            return list(work())
        except DoesNotApply as why:
            if (missed := NotRun(name, str(why))) not in self.not_run:
                self.not_run.append(missed)
            return []

    def run(self, name: str, attack: Callable[[], Attack]) -> None:
        self.attacks.extend(self.attempt(name, lambda: [attack()]))

    def on_rows(self, scenario: Scenario, outside: linkage.Outside | None) -> None:
        """The attacks that need no control people, on the released file itself."""
        for attack in (linkage.linkage, facts, linkage.linkage_kept, linkage.extremes, sequences):
            self.run(attack.__name__, partial(attack, scenario))
        if outside:
            self.run("linkage_outside", partial(linkage.linkage_outside, scenario, outside))

    def with_control(self, scenario: Scenario, anonymize: Anonymize) -> None:
        """On the released file where there are control people, and else on a rerun."""
        rerun = cache(partial(_rerun, scenario, anonymize))

        def staged(least: int = 1) -> Scenario:
            enough = len(np.unique(scenario.people.table.person[scenario.outsiders])) >= least
            if isinstance(found := scenario if enough else rerun(), str):
                raise DoesNotApply(found)
            return found

        # With fewer controls than members, the same condition would fit one person less often among them.
        members = len(np.unique(scenario.people.table.person[scenario.members]))
        self.run("singling_out", lambda: singling_out(staged(members)))

        def run(*attacks: Callable[[Scenario], Attack]) -> None:
            for attack in attacks:
                self.run(attack.__name__, lambda attack=attack: attack(staged()))  # type: ignore[misc]

        run(membership.linkability, membership.membership, membership.membership_kept)
        for name in ("inference", "inference_kept"):
            self.attacks.extend(self.attempt(name, partial(self._inferences, staged, name)))
        run(inference.homogeneity, inference.skewness, inference.similarity)

    def _inferences(self, staged: Callable[[], Scenario], name: str) -> Iterator[Attack]:
        scenario = staged()

        def attack(secret: str) -> list[Attack]:
            names = scenario.known if name == "inference" else linkage.with_kept(scenario, secret)
            return [inference.inference(scenario, name, names, secret)]

        for secret in inference.secrets_of(scenario):
            yield from self.attempt(name, partial(attack, secret.name))

    def together(self, scenario: Scenario, read: Callable[[], intersection.Earlier]) -> None:
        for earlier in self.attempt("intersection", lambda: [read()]):
            for attack in (intersection.intersection, intersection.join):
                self.run(attack.__name__, partial(attack, scenario, earlier))


def _rerun(scenario: Scenario, anonymize: Anonymize) -> Scenario | str:
    """The method's release of half of the members, or why there is none."""
    person = scenario.people.table.person[scenario.members]
    everyone = scenario.people.rng("halves").permutation(np.unique(person))
    inside = np.isin(person, everyone[: len(everyone) // 2])
    advice = "Give --control a file of other patients, as many as the release has."
    if not inside.any():
        return f"One person cannot be split into members and a control. {advice}"
    announce("Running the method again on half of the people")
    try:
        return replace(anonymize(scenario.members[inside]), outsiders=scenario.members[~inside], rerun=True)
    except CohortveilError as error:
        return f"It needs a control, and the method fails on half of the people ({error.problem.rstrip('.')}). {advice}"
