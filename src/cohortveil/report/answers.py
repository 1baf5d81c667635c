"""A private statistic, group by group."""

from collections.abc import Iterator, Mapping
from typing import Any

from cohortveil.core.answers import Answer


def by_group(found: Answer) -> Iterator[tuple[str, float, Any]]:
    """Each group's name, figure and interval. With no groups, the one name is empty."""

    def walk(answer: Any, interval: Any, labels: tuple[str, ...]) -> Iterator[tuple[str, float, Any]]:
        if isinstance(answer, Mapping):
            for label, inner in answer.items():
                yield from walk(inner, interval[label], (*labels, label))
        else:
            yield ", ".join(labels), answer, interval

    return walk(found.answer, found.interval, ())
