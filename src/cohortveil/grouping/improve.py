"""Improves a partition block by block, on all cores, redrawing the blocks between rounds."""

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.grouping.anneal import Heat, anneal
from cohortveil.grouping.bisect import bisect
from cohortveil.grouping.classes import Penalties
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.points import Points
from cohortveil.grouping.rule import Rule
from cohortveil.grouping.splitmix import Stream, seed_stream
from cohortveil.runtime import Record, announce, parallel_map

_BLOCK_POINTS = 1500  # Larger blocks cut fewer neighbours apart, but finding neighbours is quadratic within one.
_FEWEST_CLASSES = 8
_JITTER = 0.15
# Most rounds keep each category together. Every third cuts by the numbers first, where outliers of all categories meet.
_WALLS = (1.0, 1.0, 0.01)
_FROZEN = 0.2  # The last round cools this much further.


class Search(Record):
    points: Points
    point: Ints
    """Rows with equal quasi-identifiers have the same number here."""
    rule: Rule
    penalties: Penalties

    def improve(self, groups: Groups, heat: Heat, rounds: int, rng: np.random.Generator) -> Groups:
        """Groups that all pass, from groups that all pass."""
        warmth = np.geomspace(heat.first, heat.last, rounds + 1)
        warmth[-1] *= _FROZEN
        for turn in range(rounds):
            announce("Grouping rows", turn, rounds)
            part = Heat(warmth[turn], warmth[turn + 1], heat.work // rounds)
            groups = self._round(groups, part, _WALLS[(turn + 1) % len(_WALLS)], rng)
        return groups

    def _round(self, groups: Groups, heat: Heat, walls: float, rng: np.random.Generator) -> Groups:
        centres = self.points.centres(groups)
        classes = max(_FEWEST_CLASSES, _BLOCK_POINTS * groups.count // int(self.point.max() + 1))
        block_of_class = bisect(centres, Rule.at_least(classes, groups.count), rng, walls, _JITTER).labels
        blocks = Groups(block_of_class[groups.labels])
        # Work goes where there is loss left to win back.
        need = blocks.total(np.cbrt(self.points.distances(centres, groups.labels)) + 1e-4)
        jobs = [
            (blocks.members(block), heat._replace(work=int(heat.work * need[block] / need.sum())), seed_stream(rng))
            for block in np.argsort(-need, kind="stable")
        ]
        labels, used = groups.labels.copy(), 0
        for rows, new in parallel_map(lambda job: self._anneal(groups, *job), jobs):
            labels[rows] = new + used
            used += new.max() + 1
        return Groups.of(labels)

    def _anneal(self, groups: Groups, rows: Ints, heat: Heat, state: Stream) -> tuple[Ints, Ints]:
        rows = rows[np.argsort(self.point[rows], kind="stable")]
        extra = self.penalties.extra
        penalties = self.penalties._replace(extra=extra[rows] if len(extra) else extra)
        points, rule = self.points.take(rows), self.rule.take(rows)
        return rows, anneal(points, self.point[rows], rule, penalties, groups.labels[rows], heat, state)
