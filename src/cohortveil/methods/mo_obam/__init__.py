"""MO-OBAM: the multi-objective model of Wei et al., of loss against the least sensitive entropy of any cluster."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cohortveil.cohort import Table
from cohortveil.grouping import Groups, Recoding, Rule, require_possible, to_points
from cohortveil.grouping.classes import Penalties
from cohortveil.grouping.improve import Search
from cohortveil.grouping.recode import recode
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.methods.base import GroupingOptions, Randomness, grouping_method
from cohortveil.methods.cluster import plan_search
from cohortveil.methods.mo_obam.descent import descend
from cohortveil.methods.mo_obam.floors import search_floors
from cohortveil.methods.mo_obam.model import least_entropy, pose, squared_error, unscaled_points
from cohortveil.methods.mo_obam.swarm import swarm
from cohortveil.spec import Number

_USUAL_LAMBDA = 0.001
_SWARM = {"clusters": 100, "lambda": 0.01, "particles": 100, "iterations": 100, "scale": False}


class MoObamOptions(GroupingOptions):
    solver: Literal["descent", "swarm"] = "descent"
    """`swarm` is the paper's. It takes the paper's defaults: 100 clusters, a `lambda` of 0.01, and no scaling."""
    scale: bool = True
    """Whether columns are scaled as loss is. Without it, numbers keep their own units, as in the paper."""
    clusters: int | None = Field(default=None, strict=True, ge=1)
    """The most clusters. By default their number follows from the table and the rule."""
    diversity: Number = Field(default=_USUAL_LAMBDA, ge=0, le=1e6, alias="lambda")
    """The weight of the least entropy, in bits, against the share of information that is lost."""
    gamma: Number = Field(default=1.0, ge=0, le=1e12)
    """Multiplies the distance between two categories."""
    particles: int | None = Field(default=None, strict=True, ge=1, le=10_000)
    """The size of the swarm, 100 by default. To give it, or `iterations`, is to ask for the swarm."""
    iterations: int | None = Field(default=None, strict=True, ge=0)
    """The swarm's steps, 100 by default."""

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_paper(cls, given: Any) -> Any:
        """To give the swarm's size is to ask for the swarm."""
        solver = given.get("solver", "swarm" if given.keys() & {"particles", "iterations"} else None)
        return _SWARM | {"solver": solver} | given if solver == "swarm" else given

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.solver != "swarm" and (self.particles or self.iterations is not None):
            raise ValueError('particles and iterations need solver = "swarm"')
        return self

    @property
    def asks_for_more(self) -> bool:
        return self.clusters is not None or self.diversity not in (0, _USUAL_LAMBDA)


def mo_obam(table: Table, options: MoObamOptions, randomness: Randomness) -> Recoding:
    """Clusters that minimize information loss less lambda times the least entropy of any cluster.

    Guarantees: every class meets the whole rule. In the paper k is a penalty; here failing clusters are dissolved.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Differs from the paper: means and modes are written, not the centres. With no number of clusters given, none is
    homogeneous either, which a sum of entropies above zero does not ensure.
    """
    require_possible(table)
    points, rng = to_points(table, options.writing) if options.scale else unscaled_points(table), randomness.search
    rule, dissolved = Rule.of(table, watch_sensitive=True), 0
    if options.clusters is None:
        priced = points._replace(prices=points.prices * options.gamma)
        search = Search(priced, table.classes, rule.without_homogeneity(), Penalties(0.0, np.zeros(0)))
        groups = search_floors(search, *plan_search(search, "balanced"), options.diversity, rng)
    else:
        problem = pose(table, points, options.gamma, options.diversity)
        clusters = min(options.clusters, table.people // problem.k)
        if options.particles:
            owner = swarm(problem, clusters, options.particles, options.iterations or 0, rng)
        else:
            owner = descend(problem, clusters, rng)
        found = Groups.of(owner[table.classes])
        groups, dissolved = dissolve_failing(to_points(table), rule, found), int((~rule.passing(found)).sum())
    loss, entropy = squared_error(points, groups) / (squared_error(points) or 1), least_entropy(rule, groups)
    figures = {"clusters": groups.count, "dissolved": dissolved, "information_loss": loss, "least_entropy": entropy}
    figures["objective"] = loss - options.diversity * entropy
    return Recoding(groups, recode(table, groups, options.values, options.categories), figures)


MO_OBAM = grouping_method(
    "mo-obam",
    mo_obam,
    MoObamOptions,
    offer=("Wei's mixed groups", "Groups in which no sensitive value is shared by everyone, for a little more loss."),
)
