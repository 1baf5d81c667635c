"""Draws a synthesis's noise, records each draw, and never lets their costs add up to more than the budget."""

from collections.abc import Sequence

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.dp import noise
from cohortveil.folder.accounts import Charge

_USUAL_CELLS = 60


def claim_of(cells: int) -> float:
    """A marginal's claim on the budget, beside a usual one's. This power gives the least absolute error in all."""
    return (cells / _USUAL_CELLS) ** (2 / 3)


class Accountant:
    """In zero-concentrated privacy, where costs add. As in AIM, earlier results may decide what a draw costs."""

    def __init__(self, rho: float, cap: int) -> None:
        self.left, self.cap = rho, cap
        self.charges: list[Charge] = []

    def sigma(self, rho: float) -> float:
        return self.cap / (2 * rho) ** 0.5

    def count(self, counts: Ints, names: Sequence[str], rho: float) -> tuple[Ints, float]:
        """The counts with noise, and its standard deviation. A row may be in only one of them."""
        measure = noise.gaussian(self.cap, self._spend(rho))
        self.charges.append(Charge(mechanism="gaussian", columns=tuple(names), parameter=measure.scale))
        return measure(counts), measure.scale

    def choose(self, scores: Sequence[int], names: Sequence[Sequence[str]], rho: float) -> int:
        """The place of a high score. A row may move each score by 1 at most."""
        choose = noise.choice(self.cap, self._spend(rho))
        chosen = choose(np.array(scores))
        self.charges.append(Charge(mechanism="choice", columns=tuple(names[chosen]), parameter=choose.scale))
        return chosen

    def _spend(self, rho: float) -> float:
        rho = min(rho, self.left)
        self.left -= rho
        return rho
