"""The noise that a release was given, and whom it protects. evidence/accounts.json is a stored format, version 1."""

from typing import Literal

from pydantic import Field

from cohortveil.core.errors import BadInput
from cohortveil.core.settings import Settings
from cohortveil.core.spec import Spec, locate

ACCOUNTS = "evidence/accounts.json"


class Charge(Settings):
    """One use of a mechanism. It records the noise and not its cost, which the checker works out for itself."""

    mechanism: Literal["laplace", "response", "blank", "gaussian", "choice", "sample"]
    columns: tuple[str, ...] = Field(min_length=1)
    parameter: float = Field(gt=0)
    """A scale; for `response` and `blank` the chance of a true answer; for `sample` that of being drawn."""


class Accounts(Settings):
    version: Literal[1] = 1
    scheme: Literal["cells", "marginals", "sample"]
    """Noise on each cell of real rows; synthetic rows from noisy tables; or a secret sample of generalized rows."""
    charges: tuple[Charge, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for charge in self.charges for name in charge.columns))


def rows_per_person(spec: Spec) -> int:
    """The unit of account: the most rows that one person may contribute."""
    if spec.roles.person and not spec.privacy.max_rows_per_person:
        raise BadInput(
            "differential privacy needs max_rows_per_person wherever there is a person column.",
            where=locate(spec, "privacy"),
            remedy="Add it under [privacy], as in max_rows_per_person = 1. Further rows of a person are left out.",
        )
    return spec.privacy.max_rows_per_person or 1


def literally(spec: Spec) -> Spec:
    """The spec as every run that spends epsilon reads by it."""
    return spec.model_copy(update={"input": spec.input.model_copy(update={"literal": True})})


def noised_columns(spec: Spec) -> tuple[str, ...]:
    """The quasi-identifiers and sensitive columns that a release's epsilon covers."""
    if not spec.privacy.epsilon:
        return ()
    k_first = spec.method.name == "hybrid" and (spec.method.model_extra or {}).get("order") != "noise-first"
    names = (*(() if k_first else spec.roles.quasi), *spec.roles.sensitive)
    return tuple(name for name in names if spec.method.name == "sample-k" or not spec.column(name).truthful)


def released_columns(spec: Spec) -> tuple[str, ...]:
    return (*spec.roles.quasi, *spec.roles.sensitive, *spec.roles.keep, *spec.released_identifiers)


def outside_the_rule(spec: Spec) -> tuple[str, ...]:
    """The released columns that no rule covers and that someone could know: the kept and the masked."""
    return (*spec.roles.keep, *(name for name in spec.released_identifiers if spec.column(name).action == "mask"))
