"""What a method is, and what it may be asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import Field

from cohortveil.cohort import Ints, Table
from cohortveil.grouping import Groups, Recoding, Rule, written_classes
from cohortveil.grouping.recode import as_they_are
from cohortveil.grouping.writing import Categories, Values, Writing
from cohortveil.guarantees.base import Guarantee
from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.runtime import Record, quoted
from cohortveil.spec import Number, Sections, Settings, TablePlan, locate, validate, with_privacy

CLASS_RULES = frozenset({"k", "l", "t", "e", "no_homogeneity", "max_average_risk", "max_overall_risk"})
FACT_RULES = CLASS_RULES | {"facts", "knows"}
_WITHOUT_FACTS = 'Choose "cluster", "mondrian" or "lattice", or give the columns under facts another role.'


class Options(Settings):
    sample: Number | None = Field(default=None, gt=0, le=1)
    """The share of people to draw before the method runs."""


class ClassOptions(Options):
    permute: bool = False
    """Whether to shuffle the sensitive values within each class."""


class GroupingOptions(ClassOptions):
    values: Values = "rounded"
    """A class's mean at the column's own precision, its exact mean, or its range."""
    categories: Categories = "mode"
    """`mode` writes a class's commonest category, as the papers do. `truthful` writes one only if the whole class has
    it."""

    @property
    def writing(self) -> Writing:
        return Writing(self.values, self.categories)

    @property
    def asks_for_more(self) -> bool:
        """Whether an option asks for larger or more diverse classes than the rule does."""
        return False


class Randomness(Record):
    search: np.random.Generator
    """The same on every run, so that one input and spec give the same classes."""
    secret: np.random.Generator
    """For what an attacker must not be able to repeat. Fresh, unless the run is seeded."""

    @classmethod
    def of(cls, seed: int | None) -> "Randomness":
        return cls(np.random.default_rng([seed or 0, 0]), np.random.default_rng(None if seed is None else [seed, 1]))


def draw_people(table: Table, options: Options, randomness: Randomness) -> Ints:
    """All the rows of the share of the people that `sample` asks for."""
    if options.sample is None:
        return np.arange(table.rows)
    drawn = randomness.secret.permutation(table.people) < max(round(options.sample * table.people), 1)
    return np.flatnonzero(drawn[table.person])


O = TypeVar("O", bound=Options)
G = TypeVar("G", bound=GroupingOptions)
Run = Callable[[Table, O, Randomness], Recoding]


@dataclass(frozen=True)
class Method(Generic[O]):
    name: str
    run: Run[O]
    options: type[O]
    meets: frozenset[str] = CLASS_RULES
    needs: str | None = "k"
    guarantee: Guarantee = K_ANONYMITY
    """It decides which files are written, and what the checker measures."""
    writes_labels: bool = True
    """Whether a quasi-identifier with a hierarchy is written as its labels."""
    light: Mapping[str, Any] = field(default_factory=dict)
    """Options under which `compare` can afford to run it many times."""
    needs_too: str | None = None
    settle: Callable[[TablePlan, O], TablePlan] = lambda plan, options: plan
    """Fills in what the method works out from the plan alone, before the table is read."""
    choose: Callable[[Table, O, Randomness], Ints] = draw_people
    """The rows that the method is given."""
    vet: Callable[[Table, TablePlan], None] = lambda table, plan: None
    """Refuses columns that it may not release. The plan has the roles as the steward wrote them."""
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = lambda options: options
    """Adds to a stored release's options those that did not exist when it was made."""
    writing: Callable[[O], Writing] = lambda options: Writing()
    """How it writes a class's values, and so the facts'."""
    regroups: Callable[[O], bool] = lambda options: False
    """Whether it can write any classes, and not only those that it found."""
    description: str = ""
    """What it did, for the privacy officer."""
    offer: tuple[str, str] | None = None
    """A title and a hint, under which the web page offers it."""
    quick: bool = False
    """Whether the web page compares it by default."""

    def unmet(self, plan: Sections) -> list[str]:
        """The keys of the spec's rule that it cannot enforce."""
        return [key for key in (*plan.privacy.rules, *["facts"] * bool(plan.knows)) if key not in self.meets]

    def accept(self, plan: TablePlan) -> O:
        """The method's options, if it can enforce the spec's whole rule. No rule is ever dropped in silence."""
        options = validate(
            self.options, plan.method.model_extra or {}, locate(plan), (*plan.within("method"), "method")
        )
        if unmet := self.unmet(plan):
            raise plan.refuse(
                "privacy",
                f'the method "{self.name}" cannot enforce {quoted(unmet)}.',
                _WITHOUT_FACTS if "facts" in unmet else "Remove that from the spec, or choose a method that can.",
            )
        for key in (self.needs, self.needs_too):
            if key and key not in plan.privacy.rules:
                raise plan.refuse(
                    "privacy",
                    f'the method "{self.name}" needs {key}.',
                    f"Add it under [privacy], as in {key} = {11 if key == 'k' else 2}.",
                )
        return options


def with_least_k(
    table: Table, run: Callable[[Table], Recoding], passes: Callable[[Recoding], bool], most: int, doubling: bool
) -> tuple[Recoding, bool]:
    """The run at the least k found to pass, from the spec's up to `most`, or else the last; and whether it passes.

    The search halves the range. With `doubling` it first doubles k, which keeps the runs few where a small k does.
    """
    k = low = table.plan.privacy.k or 1
    high, best = max(most, low), None
    while low <= high:
        found = run(replace(table, plan=with_privacy(table.plan, k=k)))
        if passes(found):  # A search within the run may have raised k further.
            best, high = replace(found, figures={**found.figures, "k_used": found.figures.get("k_used", k)}), k - 1
        else:
            low = k + 1
        k = min(2 * k, high) if doubling and not best else (low + high) // 2
    return best or found, best is not None


def within_average_risk(run: Run[O]) -> Run[O]:
    """Makes a method that knows only rules on classes meet `max_average_risk`, by the least k that does."""

    @wraps(run)
    def bounded(table: Table, options: O, randomness: Randomness) -> Recoding:
        if not (limit := table.plan.privacy.max_average_risk):
            return run(table, options, randomness)

        def passes(found: Recoding) -> bool:
            return Rule.of(table).average_risk(written_classes(table, found)) <= limit + 1e-12

        enough = ceil(1 / limit - 1e-9)
        return with_least_k(table, lambda raised: run(raised, options, randomness), passes, enough, doubling=False)[0]

    return bounded


def _unless_already_met(run: Run[G]) -> Run[G]:
    """Makes a method leave a table as it is if its own classes meet the rule."""

    @wraps(run)
    def spared(table: Table, options: G, randomness: Randomness) -> Recoding:
        classes = Groups(table.classes)
        if options.asks_for_more or not Rule.of(table).passing(classes).all():
            return run(table, options, randomness)
        return Recoding(classes, as_they_are(table))

    return spared


def note_merged(failed: int) -> tuple[str, ...]:
    return (f"Clusters that failed the rule and were merged with their nearest: {failed:,}.",) if failed else ()


def grouping_method(name: str, run: Run[G], options: type[G], **more: Any) -> Method[G]:
    """A method that writes each class's typical values."""
    words = "Similar patients were put in groups, and the rows of a group were given the same quasi-identifiers."
    return Method(name, within_average_risk(_unless_already_met(run)), options, description=words, **more)
