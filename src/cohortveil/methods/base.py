"""What a method is, and what it may be asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from cohortveil.core.errors import BadInput, quoted
from cohortveil.core.settings import Settings, validate
from cohortveil.core.spec import Spec, locate
from cohortveil.groups.recode import Recoding, Values
from cohortveil.table.table import Table

Options = TypeVar("Options", bound=Settings)

CLASS_RULES = frozenset({"k", "l", "t", "e", "no_homogeneity"})
"""The rules of `groups.tally`. Each also holds of a union of classes that meet it."""


class GroupingOptions(Settings):
    values: Values = "rounded"


@dataclass(frozen=True)
class Method(Generic[Options]):
    name: str
    run: Callable[[Table, Options, np.random.Generator], Recoding]
    options: type[Options]
    meets: frozenset[str] = CLASS_RULES
    needs: str = "k"

    def accept(self, spec: Spec) -> Options:
        """The method's options, if it can enforce the spec's whole rule. No rule is ever dropped in silence."""
        options = validate(self.options, spec.method.model_extra or {}, locate(spec), ("method",))
        if unmet := [key for key in spec.privacy.rules if key not in self.meets]:
            raise BadInput(
                f'the method "{self.name}" cannot enforce {quoted(unmet)}.',
                where=locate(spec, "privacy"),
                remedy="Remove that from the spec, or choose a method that can.",
            )
        if self.needs not in spec.privacy.rules:
            raise BadInput(
                f'the method "{self.name}" needs {self.needs}.',
                where=locate(spec, "privacy"),
                remedy=f"Add it under [privacy], as in {self.needs} = {11 if self.needs == 'k' else 2}.",
            )
        return options


def merged_note(failed: int) -> tuple[str, ...]:
    return (f"Clusters that failed the rule and were merged with their nearest: {failed:,}.",) if failed else ()
