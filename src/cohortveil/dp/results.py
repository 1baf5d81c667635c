"""What `query` returns."""

from collections.abc import Iterator
from typing import Any

from cohortveil.runtime import Result

CONFIDENCE = 0.95


class Answer(Result):
    """A private statistic. Nothing in it comes from the data but through the noise."""

    question: str
    answer: Any
    """A number, or an object keyed by group; nested where there are several columns to group by."""
    interval: Any
    """The same shape, with [low, high] for each number. It covers the noise, and not the cap or the bounds."""
    confidence: float
    epsilon: float
    """What this answer cost."""
    spent: float
    """All that the ledger holds, this answer included."""
    remaining: float
    """Of the ledger's total."""
    statement: str
    limits: tuple[str, ...]

    def by_group(self) -> Iterator[tuple[str, float, Any]]:
        """Each group's name, figure and interval. With no groups, the one name is empty."""
        return _walk(self.answer, self.interval)


def _walk(answer: Any, interval: Any, *labels: str) -> Iterator[tuple[str, float, Any]]:
    if isinstance(answer, dict):
        for label, inner in answer.items():
            yield from _walk(inner, interval[label], *labels, label)
    else:
        yield ", ".join(labels), answer, interval
