"""What a method is, and what it may be asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import Field

from cohortveil.core.errors import BadInput, quoted
from cohortveil.core.fields import Number
from cohortveil.core.settings import Settings, validate
from cohortveil.core.spec import Spec, locate, with_privacy
from cohortveil.groups.loss import written_classes
from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Recoding, as_they_are
from cohortveil.groups.rule import Rule
from cohortveil.groups.writing import Categories, Values, Writing
from cohortveil.table.codes import Ints
from cohortveil.table.table import Table

CLASS_RULES = frozenset({"k", "l", "t", "e", "no_homogeneity", "max_average_risk"})


class Options(Settings):
    sample: Number | None = Field(default=None, gt=0, le=1)
    """The share of people to draw before the method runs."""


class ClassOptions(Options):
    permute: bool = False
    """Whether to shuffle the sensitive values within each class."""


class GroupingOptions(ClassOptions):
    values: Values = "rounded"
    categories: Categories = "mode"

    @property
    def writing(self) -> Writing:
        return Writing(self.values, self.categories)

    @property
    def asks_for_more(self) -> bool:
        """Whether an option asks for larger or more diverse classes than the rule does."""
        return False


@dataclass(frozen=True)
class Chance:
    search: np.random.Generator
    """The same on every run, so that one input and spec give the same classes."""
    secret: np.random.Generator
    """For what an attacker must not be able to repeat. Fresh, unless the run is seeded."""

    @classmethod
    def of(cls, seed: int | None) -> "Chance":
        return cls(np.random.default_rng([seed or 0, 0]), np.random.default_rng(None if seed is None else [seed, 1]))


def draw_people(table: Table, options: Options, chance: Chance) -> Ints:
    """All the rows of the share of the people that `sample` asks for."""
    if options.sample is None:
        return np.arange(table.rows)
    drawn = chance.secret.permutation(table.people) < max(round(options.sample * table.people), 1)
    return np.flatnonzero(drawn[table.person])


O = TypeVar("O", bound=Options)
G = TypeVar("G", bound=GroupingOptions)
Run = Callable[[Table, O, Chance], Recoding]


@dataclass(frozen=True)
class Method(Generic[O]):
    name: str
    run: Run[O]
    options: type[O]
    meets: frozenset[str] = CLASS_RULES
    needs: str | None = "k"
    kind: str = "k-anonymity"
    """The kind of guarantee, which decides what the checker measures."""
    writes_labels: bool = True
    """Whether a quasi-identifier with a hierarchy is written as its labels."""
    light: Mapping[str, Any] = field(default_factory=dict)
    """Options under which `compare` can afford to run it many times."""
    needs_too: str | None = None
    synthetic: bool = False
    """Whether the released rows are made up, so that none corresponds to a row of the input."""
    settle: Callable[[Spec, O], Spec] = lambda spec, options: spec
    """Fills in what the method works out from the spec alone, before the table is read."""
    choose: Callable[[Table, O, Chance], Ints] = draw_people
    """The rows that the method is given."""
    earns_kind: Callable[[Spec], bool] = lambda spec: True

    def kind_under(self, spec: Spec) -> str:
        """The guarantee that a release really has, by a spec with every column named."""
        return self.kind if self.earns_kind(spec) else "noise"

    def unmet(self, spec: Spec) -> list[str]:
        """The keys of the spec's rule that it cannot enforce."""
        return [key for key in spec.privacy.rules if key not in self.meets]

    def accept(self, spec: Spec) -> O:
        """The method's options, if it can enforce the spec's whole rule. No rule is ever dropped in silence."""
        options = validate(self.options, spec.method.model_extra or {}, locate(spec), ("method",))
        if unmet := self.unmet(spec):
            raise BadInput(
                f'the method "{self.name}" cannot enforce {quoted(unmet)}.',
                where=locate(spec, "privacy"),
                remedy="Remove that from the spec, or choose a method that can.",
            )
        for key in (self.needs, self.needs_too):
            if key and key not in spec.privacy.rules:
                raise BadInput(
                    f'the method "{self.name}" needs {key}.',
                    where=locate(spec, "privacy"),
                    remedy=f"Add it under [privacy], as in {key} = {11 if key == 'k' else 2}.",
                )
        return options


def with_least_k(
    table: Table, run: Callable[[Table], Recoding], passes: Callable[[Recoding], bool], most: int, doubling: bool
) -> tuple[Recoding, bool]:
    """The run at the least k found to pass, from the spec's up to `most`, or else the last; and whether it passes.

    The search halves the range. With `doubling` it first doubles k, which keeps the runs few where a small k does.
    """
    k = low = table.spec.privacy.k or 1
    high, best = max(most, low), None
    while low <= high:
        found = run(replace(table, spec=with_privacy(table.spec, k=k)))
        if passes(found):  # A search within the run may have raised k further.
            best, high = replace(found, figures={**found.figures, "k_used": found.figures.get("k_used", k)}), k - 1
        else:
            low = k + 1
        k = min(2 * k, high) if doubling and not best else (low + high) // 2
    return best or found, best is not None


def within_average_risk(run: Run[O]) -> Run[O]:
    """Makes a method that knows only rules on classes meet `max_average_risk`, by the least k that does."""

    @wraps(run)
    def bounded(table: Table, options: O, chance: Chance) -> Recoding:
        if not (limit := table.spec.privacy.max_average_risk):
            return run(table, options, chance)

        def passes(found: Recoding) -> bool:
            return Rule.of(table).average_risk(written_classes(table, found)) <= limit + 1e-12

        enough = ceil(1 / limit - 1e-9)
        return with_least_k(table, lambda raised: run(raised, options, chance), passes, enough, doubling=False)[0]

    return bounded


def unless_already_met(run: Run[G]) -> Run[G]:
    """Makes a method leave a table as it is if its own classes meet the rule."""

    @wraps(run)
    def spared(table: Table, options: G, chance: Chance) -> Recoding:
        classes = Groups(table.classes)
        if options.asks_for_more or not Rule.of(table).passing(classes).all():
            return run(table, options, chance)
        return Recoding(classes, as_they_are(table))

    return spared


def merged_note(failed: int) -> tuple[str, ...]:
    return (f"Clusters that failed the rule and were merged with their nearest: {failed:,}.",) if failed else ()
