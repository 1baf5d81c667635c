"""The one way in which a count of patients, or a share of them, reaches a page that may be forwarded.

A count is exact only if it is not within 10 of zero or of another exact count on the page. A subgroup's share is given
in steps of at least 12 people, and its first step takes in none as well as a few. What is shown, as text or as the
length of a bar, depends on the true figure only through those choices.
"""

import re
from math import ceil, floor
from typing import Self

from cohortveil.text.words import Masked, percent

SMALL_GROUP = 11
SMALL_GROUPS = "(small groups, pooled)"
FEW = f"fewer than {SMALL_GROUP}"
WITHHELD = "not shown"
MIDWAY = SMALL_GROUP // 2
_STEPS = (1000, 100, 50, 20, 10, 5, 4, 2)
_TALLY_IN_A_NOTE = re.compile(r"(?<=: )[1-9][\d,]{0,18}(?=\.(?: |$)| \(|$)")


class Share(Masked, float):
    """Reads as its text. As a number it is a stand-in, fit to be drawn."""

    def __new__(cls, value: float, text: str) -> Self:
        share = float.__new__(cls, value)
        share.text = text
        return share


class Count(Masked, int):
    """Reads as its text. As a number it is a stand-in, so that no arithmetic on it gives the true count back."""

    exact: bool

    def __new__(cls, value: int, text: str | None = None) -> Self:
        count = int.__new__(cls, value)
        count.text, count.exact = text or f"{value:,}", text is None
        return count

    def __sub__(self, other: int) -> "Count":
        gap = int(self) - int(other)
        if self.exact and getattr(other, "exact", True):
            return Count(gap)
        return Count(MIDWAY, FEW) if gap <= MIDWAY else Count(gap, f"about {round(gap, -1):,}")

    def __truediv__(self, whole: int) -> Share:
        value = min(int(self) / int(whole), 1)
        if self.text == FEW:
            most = SMALL_GROUP / int(whole)
            return Share(value, f"<{ceil(1000 * most) / 10:g}%" if most < 1 else WITHHELD)
        exact = self == 0 or (self.exact and getattr(whole, "exact", True))
        rough = percent(value, 0)
        return Share(value, percent(value) if exact else rough if rough[0] in "<>" else f"about {rough}")


class Mask:
    """The exact counts of one kind, rows or people, that a page has shown so far."""

    def __init__(self, *first: int) -> None:
        self._exact = [0]
        self._shown: dict[int, Count] = {0: Count(0)}
        for count in first:
            self(count)

    def __call__(self, count: int) -> Count:
        if count not in self._shown:
            near = min(self._exact, key=lambda exact: abs(exact - count))
            if abs(near - count) >= SMALL_GROUP:
                self._exact.append(count)
                self._shown[count] = Count(count)
            else:
                side, stand_in = ("over", near + MIDWAY) if count > near else ("under", near - MIDWAY)
                self._shown[count] = Count(stand_in, f"just {side} {near:,}" if near else FEW)
        return self._shown[count]


def _steps(people: float) -> int | None:
    return next((steps for steps in _STEPS if people >= steps * (SMALL_GROUP + 1)), None)


def share(part: float, whole: float, people: float | None = None) -> Share:
    """`people` is how many the whole's rows belong to, where that is fewer."""
    steps = _steps(min(whole, people or whole))
    if steps is None:
        return Share(0, WITHHELD)
    at, width = part * steps / whole, 100 / steps
    if at < 1:
        return Share(0.5 / steps, f"<{width:g}%")
    if at > steps - 1:
        return Share(1 - 0.5 / steps, f">{100 - width:g}%")
    if width <= 1:
        return Share(round(at) / steps, f"{round(at) * width:.{int(width < 1)}f}%")
    low = min(floor(at), steps - 2)
    return Share((low + 0.5) / steps, f"{low * width:g}\N{EN DASH}{(low + 1) * width:g}%" if low else "50%")


def stepped(value: float, people: float) -> float:
    """A figure that is a share of these people, or a mean over them, in a share's steps."""
    if not 0 <= value <= 1:
        return float(f"{value:.2g}")
    return share(value * people, people)


def widened(interval: tuple[float, float], people: float) -> tuple[Share, Share] | None:
    """An interval around a share, moved out to the same steps: its exact ends would give the count back.

    None where those steps would take in every share, which would read as a finding.
    """
    steps = _steps(people) or 1
    low, high = floor(interval[0] * steps), ceil(interval[1] * steps)
    # The upper end of a few must not tell them from none, nor the lower end all but a few from all.
    first, last = max(min(low, steps - 2), 0) / steps, min(max(high, 2), steps) / steps
    return None if last - first == 1 else (Share(first, f"{100 * first:g}%"), Share(last, f"{100 * last:g}%"))


def note(text: str) -> str:
    """Notes give a tally after a colon, as in "Cells that were moved to the nearest bound: 3."."""
    return _TALLY_IN_A_NOTE.sub(lambda found: roughly(int(found[0].replace(",", ""))), text)


def roughly(count: int) -> str:
    """For a count that is shown where no `Mask` knows the others on the page."""
    return FEW if count < SMALL_GROUP else f"about {round(count, -max(len(str(count)) - 2, 1)):,}"
