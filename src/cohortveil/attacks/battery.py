"""Runs every attack that applies, and says why the others do not."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from cohortveil.attacks import inference, intersection, linkage, membership
from cohortveil.attacks.scene import DoesNotApply, Scene
from cohortveil.attacks.sequences import sequences
from cohortveil.attacks.singling import singling_out
from cohortveil.core.attacks import Attack, NotRun
from cohortveil.core.errors import CohortveilError
from cohortveil.core.progress import announce
from cohortveil.table.codes import Ints

T = TypeVar("T")

Anonymize = Callable[[Ints], Scene]
"""Runs the release's method on these rows of the people."""


@dataclass(frozen=True)
class Battery:
    attacks: list[Attack] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)

    def attempt(self, name: str, work: Callable[[], Iterable[T]]) -> list[T]:
        announce(f"Attacking: {name.replace('_', ' ')}")
        try:
            return list(work())
        except DoesNotApply as why:
            self.not_run.append(NotRun(name, str(why)))
            return []

    def run(self, name: str, attack: Callable[[], Attack]) -> None:
        self.attacks.extend(self.attempt(name, lambda: [attack()]))

    def on_rows(self, scene: Scene, outside: linkage.Outside | None) -> None:
        """The attacks that need no control people, on the released file itself."""
        for attack in (linkage.linkage, linkage.linkage_kept, linkage.extremes, sequences):
            self.run(attack.__name__, partial(attack, scene))
        if outside:
            self.run("linkage_outside", partial(linkage.linkage_outside, scene, outside))

    def with_control(self, scene: Scene, anonymize: Anonymize) -> None:
        """On the released file where there are control people, and else on a rerun."""
        rerun = cache(partial(_rerun, scene, anonymize))

        def staged(least: int = 1) -> Scene:
            enough = len(np.unique(scene.people.table.person[scene.outsiders])) >= least
            if isinstance(found := scene if enough else rerun(), str):
                raise DoesNotApply(found)
            return found

        # With fewer controls than members, the same condition would fit one person less often among them.
        members = len(np.unique(scene.people.table.person[scene.members]))
        self.run("singling_out", lambda: singling_out(staged(members)))
        for attack in (membership.linkability, membership.membership, membership.membership_kept):
            self.run(attack.__name__, lambda attack=attack: attack(staged()))  # type: ignore[misc]
        for name in ("inference", "inference_kept"):
            self.attacks.extend(self.attempt(name, partial(self._inferences, staged, name)))
        for guess in (inference.homogeneity, inference.skewness, inference.similarity):
            self.run(guess.__name__, lambda guess=guess: guess(staged()))  # type: ignore[misc]

    def _inferences(self, staged: Callable[[], Scene], name: str) -> Iterator[Attack]:
        scene = staged()
        secrets = inference.secrets_of(scene)
        names = scene.known if name == "inference" else linkage.with_kept(scene)
        for secret in secrets:
            yield from self.attempt(name, lambda at=secret.name: [inference.inference(scene, name, names, at)])  # type: ignore[misc]

    def together(self, scene: Scene, read: Callable[[], intersection.Earlier]) -> None:
        for earlier in self.attempt("intersection", lambda: [read()]):
            for attack in (intersection.intersection, intersection.join):
                self.run(attack.__name__, partial(attack, scene, earlier))


def _rerun(scene: Scene, anonymize: Anonymize) -> Scene | str:
    """The method's release of half of the members, or why there is none."""
    person = scene.people.table.person[scene.members]
    everyone = scene.people.chance("halves").permutation(np.unique(person))
    inside = np.isin(person, everyone[: len(everyone) // 2])
    advice = "Give --control a file of other patients, as many as the release has."
    if not inside.any():
        return f"One person cannot be split into members and a control. {advice}"
    announce("Running the method again on half of the people")
    try:
        return replace(anonymize(scene.members[inside]), outsiders=scene.members[~inside], rerun=True)
    except CohortveilError as error:
        return f"It needs a control, and the method fails on half of the people ({error.problem.rstrip('.')}). {advice}"
