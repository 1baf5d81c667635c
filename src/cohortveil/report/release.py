"""A release's pages: evidence/report.html and attacks.html."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from cohortveil.attacks import findings
from cohortveil.attacks.results import Attacks
from cohortveil.folder.layout import shared_file
from cohortveil.methods import guarantee_given, method_of
from cohortveil.releases.results import Summary
from cohortveil.report import argument
from cohortveil.report.pages import fill
from cohortveil.risk.results import Assessment, Subgroup, people_mask, rows_mask
from cohortveil.runtime import Record
from cohortveil.spec import Plan
from cohortveil.spec.spec import Spec
from cohortveil.spec.thresholds import PRESETS
from cohortveil.text.mask import SMALL_GROUP, stepped
from cohortveil.utility.results import SubgroupCost

_BANDS_SHOWN = 12
# Every text from a table or a spec is escaped, so none can pass for these comments.
_ATTACK_PART = re.compile(r"<!--attacks (\w+)-->.*?<!--end-->", re.DOTALL)


class _Band(Record):
    before: Subgroup
    after: Subgroup | None
    cost: SubgroupCost | None


def render(plan: Plan, summary: Summary, facts: Mapping[str, Any], shared: Mapping[str, str] | None = None) -> str:
    """`shared` is the hash of each file in share/."""
    return fill(
        "report.html",
        **release_values(summary),
        spec=plan.to_spec(),
        plan=plan.first,
        tables=plan.tables,
        fact_columns=sum(len(own.roles.facts) for own in plan.tables.values()),
        method=method_of(plan.first),
        facts=facts,
        shared=shared or {shared_file(plan.first): summary.sha256},
        presets=PRESETS,
        argue=argument,
    )


def release_values(summary: Summary) -> dict[str, Any]:
    before, after, consent = summary.before, summary.after, summary.consent
    rows = rows_mask(after)
    people = people_mask(after)
    rows = rows if before.unit == "people" else people
    # From the file outwards, so that what was left out at each stage is exact only where it is not a few.
    for count in (after.rows + summary.suppressed_rows, before.rows):
        rows(count)
    for count in (after.people, before.people, consent.people if consent else 0):
        people(count)
    # A loss or a distance that comes of leaving a few people out would give their number.
    telling = 0 < summary.suppressed_people < SMALL_GROUP
    return {
        "telling": telling,
        "loss": lambda value, among=after.people: stepped(value, among) if telling and value else value,
        "summary": summary,
        "before": before,
        "after": after,
        "guarantee": guarantee_given(summary.method, summary.guarantee),
        "rows": rows,
        "people": people,
        "bands": list_bands(before, summary),
    }


def with_attacks(report: str, found: Attacks) -> str:
    """The same report, saying what these attacks found in place of whatever it said of attacks."""
    return _ATTACK_PART.sub(lambda part: fill("tried.html", part=part[1], found=found, say=findings).strip(), report)


def list_bands(before: Assessment, summary: Summary | None = None) -> dict[str, tuple[list[_Band], int]]:
    """For each column, the bands to show and how many more there are. Of many, the worst off; never one of a few."""
    found: dict[str, list[_Band]] = {}
    after, costs = (summary.after.subgroups, summary.fairness) if summary else ((), ())
    # Any further costs are those of linked tables.
    for group, later, cost in zip_longest(before.subgroups, after, costs[: len(before.subgroups)]):
        if (cost or group).people >= SMALL_GROUP:
            found.setdefault(group.column, []).append(_Band(group, later, cost))
    return {name: (_choose_worst(every), max(len(every) - _BANDS_SHOWN, 0)) for name, every in found.items()}


def _choose_worst(every: list[_Band]) -> list[_Band]:
    ranked = sorted(
        every, key=lambda band: -(band.cost.shown_loss if band.cost else band.before.at_risk / band.before.rows)
    )
    return every if len(every) <= _BANDS_SHOWN else ranked[:_BANDS_SHOWN]


def render_attacks(spec: Spec, found: Attacks) -> str:
    return fill(
        "attacks.html",
        spec=spec,
        plan=Plan.of(spec).first,
        found=found,
        ordered=findings.leaks_first(found),
        say=findings,
    )
