"""Two releases together: Ganta, Kasiviswanathan and Smith, "Composition attacks and auxiliary information in data
privacy"."""

from collections import defaultdict

import numpy as np
import polars as pl

from cohortveil.attacks.inference import Secret, only_value
from cohortveil.attacks.rates import by_band, estimate_rates
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.cohort import Bools, Ints, combine, rank_labels
from cohortveil.runtime import Record, quoted

_MOSTLY = 0.5


class Earlier(Record):
    """A table of another release, read by its own spec against the same rows."""

    name: str
    scenario: Scenario
    """Its `members` are the rows of people who are in both, or all rows where that cannot be told."""
    owner: Ints | None
    """Whose each of its released rows is, with -1 for a stranger; None where that cannot be told."""
    in_series: bool = False
    """Whether the two are of one series, and so share their pseudonyms on purpose."""


def intersection(scenario: Scenario, earlier: Earlier) -> Attack:
    """Keeps the sensitive values that the target's crowds in both releases have."""
    other = earlier.scenario
    names = [name for name in scenario.secrets if name in other.traits and name not in other.known]
    names = [name for name in names if scenario.own([*scenario.known, *other.known, name])]
    if not names or not other.known:
        raise DoesNotApply(
            f"{earlier.name} has no sensitive column, or no quasi-identifier, that this release's table has."
        )
    rows = scenario.people.draw(other.members, "intersection")
    here, there = scenario.near(rows, scenario.known), other.near(rows, other.known)
    learnt = np.zeros((3, len(rows)), bool)
    for name in names:
        secret, theirs = Secret(scenario, name), Secret(other, name)
        # The two specs may type the column differently, so codes are matched through the rows that have them.
        as_ours = np.zeros(len(theirs.trait.column.values), np.int64)
        as_ours[theirs.trait.column.codes] = secret.trait.column.codes
        first, second = secret.possible(here), [(np.unique(as_ours[codes]), n) for codes, n in theirs.possible(there)]
        both = [
            (np.intersect1d(one, two, assume_unique=True), n) for (one, n), (two, _) in zip(first, second, strict=True)
        ]
        learnt |= [only_value(secret, crowds, rows) for crowds in (both, first, second)]
    alone = learnt[1] | learnt[2]
    together = learnt[0] | alone
    # With noise, a lone value can be right by luck.
    sound = all(each.people.table.plan.privacy.k or each.split for each in (scenario, other)) and (
        scenario.split or set(names) <= scenario.true
    )
    known = list(dict.fromkeys([*scenario.known, *other.known]))
    return Attack(
        **estimate_rates(together, alone, nested=sound),
        name="intersection",
        knows=f"{scenario.knowing(known)}, and that the target is in both releases",
        control_is="The control is the same people, attacked with each release by itself.",
        earlier=earlier.name,
        subgroups=tuple(by_band(scenario.people.bands, rows, together, alone)),
    )


def join(scenario: Scenario, earlier: Earlier) -> Attack:
    """Joins the two files on what both release as it was, or by a pseudonym under one key."""
    plan, theirs = scenario.people.table.plan, earlier.scenario.people.table.plan
    here, there = scenario.released, earlier.scenario.released
    sensitive = () if scenario.split or earlier.scenario.split else plan.roles.sensitive
    steady = [
        name
        for name in dict.fromkeys((*plan.roles.keep, *plan.roles.facts, *sensitive, *plan.released_identifiers))
        if name in here.columns
        and name in there.columns
        and name not in theirs.roles.quasi
        and plan.column(name).action == theirs.column(name).action
        and here[name].is_in(there[name].filter(there[name] != "").implode()).any()
    ]
    if not scenario.own(steady):
        raise DoesNotApply(f"No fact, no kept or sensitive column, and no pseudonym is shared with {earlier.name}.")
    if earlier.owner is None:
        raise DoesNotApply(f"It cannot be told which rows of {earlier.name} belong to this release's people.")
    person = scenario.people.table.person
    rows = scenario.people.draw(scenario.origin[np.isin(scenario.owner, earlier.owner)], "join")
    if not len(rows):
        raise DoesNotApply(f"Nobody has a released row both here and in {earlier.name}.")
    place = np.zeros(len(person), np.int64)
    place[scenario.origin] = np.arange(here.height)
    codes = {name: rank_labels(pl.concat([here[name], there[name]])) for name in steady}
    owners = earlier.owner.tolist()

    def holders(names: list[str]) -> list[tuple[int, set[int]]]:
        """Each target, and whose rows in the other release agree with hers in these columns."""
        keys, holding = combine([codes[name] for name in names]), defaultdict(set)
        for key, who in zip(keys[here.height :].tolist(), owners, strict=True):
            holding[key].add(who)
        return [(who, holding[key]) for key, who in zip(keys[place[rows]], person[rows], strict=True)]

    # One column that changed between the releases must not hide a join on the rest.
    alone = {name: holders([name]) for name in steady}
    lasting = [name for name in steady if np.mean([who in found for who, found in alone[name]]) >= _MOSTLY]
    # A pseudonym joins a person's different visits too, where all columns together would not.
    tries = [alone[name] for name in steady if name in lasting or name in plan.released_identifiers]
    tries += [holders(names) for names in (steady, lasting) if names]
    joined = np.any([[found == {who} for who, found in each] for each in tries], axis=0)
    knows = f"nothing but both releases, which share {quoted(steady)}"
    if earlier.in_series:
        joined &= _are_relabelled(scenario, earlier.scenario, earlier.owner, place[rows])
        knows += "; they are of one series, so a join counts only where her quasi-identifiers have other labels"
    return scenario.found_rows("join", knows, rows, joined, earlier=earlier.name, figures={"series": earlier.in_series})


def _are_relabelled(scenario: Scenario, other: Scenario, owner: Ints, released: Ints) -> Bools:
    """For each of these released rows, whether none of its patient's rows in the other release has its class."""
    here, there = scenario.released, other.released
    if not (quasi := [name for name in scenario.plan.roles.quasi if name in here.columns and name in there.columns]):
        return np.zeros(len(released), bool)
    labels = (rank_labels(pl.concat([here[name], there[name]])) for name in quasi)
    keys = combine([np.append(scenario.owner, owner) + 1, *labels])
    return ~np.isin(keys[released], keys[here.height :])
