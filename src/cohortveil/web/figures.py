"""The figures of risk and loss that the page shows. They count patients, and are for the steward alone."""

from collections.abc import Iterator

from cohortveil.check.results import Known
from cohortveil.methods import guarantee_given
from cohortveil.releases.damage import say_vanished
from cohortveil.releases.draft import Draft
from cohortveil.releases.results import Summary
from cohortveil.report.sentences import say_left_out, say_population
from cohortveil.risk.results import Assessment, mask_exposed, people_mask
from cohortveil.runtime import quoted
from cohortveil.text.mask import SMALL_GROUP, share
from cohortveil.utility.costs import costs_of
from cohortveil.utility.information import measure_columns
from cohortveil.web.messages import reword, reword_all
from cohortveil.web.project import Json

_ESTIMATED_FROM = 1200
_SHOWN = 10


def show_assessment(found: Assessment) -> Json:
    groups = [group for group in found.subgroups if group.people >= SMALL_GROUP and group.known and group.known[0]]
    exposed = [(f"{group.column}: {group.band}", group.known[0] / group.people) for group in groups]
    drivers = [(name, people / found.people) for name, people in found.exposed_by.items() if people]
    return _show_risk(found) | {
        "curve": list_curve(found),
        "knowable": list(found.exposed_by),
        "drivers": _worst(drivers),
        "subgroups": _worst(exposed),
        "population": reword_all(filter(None, say_population(found.population))) if found.population else [],
        "notes": reword_all(found.notes),
    }


def show_summary(summary: Summary) -> Json:
    guarantee, verdict = guarantee_given(summary.method, summary.guarantee), summary.guarantee
    vanished = list(say_vanished(summary.columns))
    paid = [cost for cost in summary.fairness if cost.people >= SMALL_GROUP and cost.loss]
    by_pattern = [f"Kept by a pattern, not by name: {quoted(summary.kept_by_glob, most=60)}."]
    limits = [*(limit for limit in verdict.limits if limit not in vanished), *by_pattern * bool(summary.kept_by_glob)]
    return {
        "guarantee": verdict.to_dict() | {"limits": reword_all(limits)},
        "headline": guarantee.headline,
        "formal": guarantee.formal,
        "grouped": guarantee.forms_classes,
        "before": _show_risk(summary.before),
        "after": _show_risk(summary.after),
        "curve": list_curve(summary.before, summary.after)
        if guarantee.counts_apply and summary.after.exposed_by
        else [],
        "loss": summary.loss,
        "information_kept": summary.information_kept
        if any(c.bits and c.role != "quasi" for c in summary.columns)
        else None,
        "columns": [column.to_dict() | {"change": reword(column.change)} for column in summary.columns],
        "moved": [(each.column, each.total_variation) for each in summary.utility.columns],
        "paid": _worst([(f"{cost.column}: {cost.band}", cost.shown_loss) for cost in paid]),
        "tables": [table.to_dict() for table in summary.tables],
        "series": summary.series and summary.series.to_dict(),
        "to_confirm": summary.method_figures.get("to_confirm"),
        "vanished": vanished,
        "notes": reword_all([*say_left_out(summary), *summary.notes]),
    }


def list_losses(draft: Draft) -> Iterator[Json]:
    """What the summary's `columns` will say of each quasi-identifier and fact."""
    for own in () if draft.guarantee.synthetic else draft.tables.values():
        table, quasi = own.table, [column.name for column in own.table.quasi]
        losses = (
            dict(zip(quasi, costs_of(table, own.recoding, []).losses.tolist(), strict=True))
            if quasi and table.rows
            else {}
        )
        for name, (bits, kept) in measure_columns(own.whole, own.sample, own.recoding, table).items():
            role = "quasi" if name in quasi else "facts"
            yield {
                "name": own.plan.qualify(name),
                "role": role,
                "loss": losses.get(name),
                "bits": bits,
                "bits_kept": kept,
            }


def _show_risk(found: Assessment) -> Json:
    """Where no column says whose a row is, each row counts as a patient."""
    first = found.known[0] if found.known else None
    return {
        "people": found.people,
        "unit": "patients" if found.unit == "people" else "rows",
        "crowd": found.crowd,
        "k": found.k,
        "at_risk": first and first.at_risk,
        "average_risk": first.average_risk if first else found.average_risk,
        "homogeneous": None if found.t is None else found.homogeneous / found.rows,
        "overall_risk": found.overall_risk,
    }


def _worst(shares: list[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted(shares, key=lambda each: -each[1])[:_SHOWN]


def list_curve(before: Assessment, after: Assessment | None = None) -> list[list[Json]]:
    """For no further fact, one, and so on: each side's `count`, `text` and `share`, masked as in the report."""
    mask = people_mask(after or before)

    def show(side: Assessment, known: Known) -> Json:
        if known.estimate:
            part = share(known.at_risk, side.people, _ESTIMATED_FROM)
            return {"count": "an estimate", "text": part.text, "share": float(part)}
        first = side is before and not known.facts
        count = mask_exposed(before, mask, "facts")["facts"] if first else mask(known.at_risk)
        part = count / mask(side.people)
        return {"count": count.text, "text": part.text, "share": float(part)}

    sides = [[show(side, known) for known in side.known] for side in (before, after) if side and side.known]
    return [list(row) for row in zip(*sides, strict=True)]
