"""Runs every attack that applies, and says why the others do not. An attack has its function's name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cache, partial
from itertools import product
from typing import TypeVar

import numpy as np

from cohortveil.attacks import inference, intersection, linkage, membership
from cohortveil.attacks.facts import facts, intervals
from cohortveil.attacks.results import Attack, NotRun
from cohortveil.attacks.scenario import DoesNotApply, Scenario, Scenarios
from cohortveil.attacks.sequences import sequences
from cohortveil.attacks.singling import singling_out
from cohortveil.cohort import Bools
from cohortveil.runtime import CohortveilError, Record, announce
from cohortveil.spec import FIRST

T = TypeVar("T")

_ADVICE = "Give --control a file of other patients, as many as the release has."

Anonymize = Callable[[Bools], Scenarios]
"""Runs the release's method on the people who are marked, and makes the other members its control."""


class Battery(Record):
    attacks: list[Attack] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)

    def attempt(self, name: str, work: Callable[[], Iterable[T]], table: str | None = None) -> list[T]:
        announce(f"Attacking: {name.replace('_', ' ')}")
        try:
            return list(work())
        except DoesNotApply as why:
            if (missed := NotRun(name, str(why), table)) not in self.not_run:
                self.not_run.append(missed)
            return []

    def run(self, name: str, attack: Callable[[], Attack], table: str | None = None) -> None:
        self.attacks.extend(self.attempt(name, lambda: [replace(attack(), table=table)], table))

    def gather(self, name: str, find: Callable[[Scenario], Iterable[T]], scenarios: Scenarios) -> list[T]:
        """What is found in each table."""
        return [found for own in scenarios.values() for found in self.attempt(name, partial(find, own), own.table)]

    def on_rows(self, scenarios: Scenarios, outside: linkage.Outside | None) -> None:
        """The attacks that need no control people, on the released files themselves."""
        first = scenarios[FIRST]
        for own in scenarios.values():
            self.run("linkage", partial(linkage.linkage, own), own.table)
        for whole in (facts, intervals, sequences):
            self.run(whole.__name__, partial(whole, *scenarios.values()))
        for attack, own in product((linkage.linkage_kept, linkage.extremes), scenarios.values()):
            self.run(attack.__name__, partial(attack, own), own.table)
        if outside:
            self.run("linkage_outside", partial(linkage.linkage_outside, first, outside), first.table)

    def with_control(self, scenarios: Scenarios, anonymize: Anonymize) -> None:
        """On the released files where there are control people, and else on one rerun of all the tables."""
        rerun = cache(partial(_rerun, scenarios[FIRST], anonymize))
        for name, scenario in scenarios.items():
            self._with_control(scenario, partial(_stage, name, scenario, rerun))

    def _with_control(self, scenario: Scenario, staged: Callable[..., Scenario]) -> None:
        # With fewer controls than members, the same condition would fit one person less often among them.
        members, table = len(np.unique(scenario.people.table.person[scenario.members])), scenario.table
        self.run("singling_out", lambda: singling_out(staged(members)), table)

        def run(*attacks: Callable[[Scenario], Attack]) -> None:
            for attack in attacks:
                self.run(attack.__name__, lambda attack=attack: attack(staged()), table)  # type: ignore[misc]

        run(membership.linkability, membership.membership, membership.membership_kept)
        for name in ("inference", "inference_kept"):
            self.attacks.extend(self.attempt(name, partial(self._inferences, staged, name), table))
        run(inference.homogeneity, inference.skewness, inference.similarity)

    def _inferences(self, staged: Callable[[], Scenario], name: str) -> Iterator[Attack]:
        scenario = staged()

        def attack(secret: str) -> list[Attack]:
            names = scenario.known if name == "inference" else linkage.with_kept(scenario, secret)
            return [replace(inference.inference(scenario, name, names, secret), table=scenario.table)]

        for secret in inference.secrets_of(scenario, None if name == "inference" else scenario.known + scenario.kept):
            yield from self.attempt(name, partial(attack, secret.name), scenario.table)

    def together(self, scenario: Scenario, read: Callable[[], intersection.Earlier]) -> None:
        for earlier in self.attempt("intersection", lambda: [read()], scenario.table):
            for attack in (intersection.intersection, intersection.join):
                self.run(attack.__name__, partial(attack, scenario, earlier), scenario.table)


def _stage(name: str, scenario: Scenario, rerun: Callable[[], Scenarios | str], least: int = 1) -> Scenario:
    """The table with at least so many control people."""
    if len(np.unique(scenario.people.table.person[scenario.outsiders])) >= least:
        return scenario
    if isinstance(found := rerun(), str):
        raise DoesNotApply(found)
    if name not in found or not len(found[name].outsiders):
        raise DoesNotApply(f"Too few people have a row in this table to make members and a control. {_ADVICE}")
    return found[name]


def _rerun(first: Scenario, anonymize: Anonymize) -> Scenarios | str:
    """The method's release of half of the members, or why there is none."""
    everyone = first.people.rng("halves").permutation(np.unique(first.people.table.person[first.members]))
    inside = np.isin(np.arange(first.people.table.people), everyone[: len(everyone) // 2])
    if not inside.any():
        return f"One person cannot be split into members and a control. {_ADVICE}"
    announce("Running the method again on half of the people")
    try:
        return anonymize(inside)
    except CohortveilError as error:
        problem = error.problem.rstrip(".")
        return f"It needs a control, and the method fails on half of the people ({problem}). {_ADVICE}"
