"""The noise that a release was given. evidence/accounts.json is a stored format, version 1."""

from typing import Literal

from pydantic import Field

from cohortveil.spec import Settings

ACCOUNTS = "evidence/accounts.json"
"""Under ε, each draw of noise: its mechanism, its columns and its scale."""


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
