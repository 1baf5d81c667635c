"""A comparison as flat tables: the CSV files, and what the charts are drawn from."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from cohortveil.comparison.results import Candidate, Comparison, Sweep
from cohortveil.folder.csv_files import defused_csv
from cohortveil.folder.layout import TABLES
from cohortveil.runtime import Result

Row = dict[str, Any]


def flatten(found: Comparison) -> dict[str, list[Row]]:
    def of_each(rows: Callable[[Candidate], Iterable[Result | Row | None]]) -> list[Row]:
        return [{"candidate": each.name, **_flat(row)} for each in found.candidates for row in rows(each) if row]

    sides = {"before": found.balance.before, "after": found.balance.after} if found.balance else {}
    points = found.sweep.points if found.sweep else ()
    classes = found.design.classes if found.design else ()
    return {
        "candidates": of_each(lambda each: [_headline(found, each)]),
        "models": of_each(_models),
        "differences": [_flat(row) for row in found.differences],
        "anova": [_flat(row) for row in found.anova],
        "outcome_rates": [_flat(row) for row in found.outcome_rates],
        "balance": [{"matching": side, **_flat(row)} for side, rows in sides.items() for row in rows],
        "subgroups": of_each(lambda each: each.subgroups),
        "columns": of_each(lambda each: each.conclusions.columns),
        "queries": of_each(lambda each: [each.conclusions.queries]),
        "baseline": of_each(lambda each: each.conclusions.baseline),
        "effects": of_each(lambda each: each.conclusions.effects),
        "hazard_ratios": of_each(lambda each: each.conclusions.hazard_ratios),
        "survival": of_each(_survival),
        "importance": of_each(lambda each: ({"column": n, "importance": v} for n, v in each.importance.items())),
        "roc": of_each(_roc),
        "confusion": of_each(lambda each: _confusion(each, classes)),
        "sweep": [
            {"candidate": p.name, "method": p.method, "epsilon": p.epsilon, "kl": p.kl, **p.scores} for p in points
        ],
        "distributions": list(_distributions(found.sweep)) if found.sweep else [],
        "beeswarm": [_flat(dot) for dot in found.beeswarm],
        "failed": [_flat(row) for row in found.failed],
    }


def write_csv_files(found: Comparison) -> dict[str, bytes]:
    frames = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in flatten(found).items() if rows}
    return {f"{TABLES}/{name}.csv": defused_csv(frame) for name, frame in frames.items()}


def _flat(row: Result | Row) -> Row:
    """An interval becomes two columns."""
    flat = {}
    for key, value in (row if isinstance(row, dict) else row.to_dict()).items():
        if key.endswith("interval"):
            flat["low"], flat["high"] = value or (None, None)
        else:
            flat[key] = value
    return flat


def _headline(found: Comparison, each: Candidate) -> Row:
    lead = each.models[found.design.lead_model] if found.design else {}
    return {
        "method": each.method,
        "data": each.data,
        "without": each.without,
        "k": each.k,
        "knows": each.knows,
        "epsilon": each.epsilon,
        "meets_rule": each.meets_rule,
        "recommended": each.name == found.recommended,
        "rows": each.risk.rows,
        "smallest_class": each.risk.k,
        "average_risk": each.risk.average_risk,
        **{f"at_risk_{threshold}": rows for threshold, rows in each.risk.at_risk.items()},
        "homogeneous": each.risk.homogeneous,
        "share_meeting_k": each.share_meeting_k,
        "removed_rows": each.removed_rows,
        "loss": each.loss,
        "information_kept": each.information_kept,
        **{f"at_risk_knowing_{known.facts}": known.at_risk for known in each.with_facts},
        **lead,
        "verdict": each.verdict,
        "ranking_agreement": each.ranking_agreement,
    }


def _models(each: Candidate) -> Iterator[Row]:
    for model, measures in each.models.items():
        for measure, mean in measures.items():
            yield {"model": model, "measure": measure, "mean": mean, "interval": each.intervals[model][measure]}


def _survival(each: Candidate) -> Iterator[Row]:
    for curve in each.conclusions.survival:
        for time, survival in zip(curve.times, curve.survival, strict=True):
            yield {"column": curve.column, "band": curve.band, "time": time, "survival": survival}


def _distributions(sweep: Sweep) -> Iterator[Row]:
    for point in sweep.points:
        for band, before, after in zip(sweep.bands, sweep.shares, point.shares, strict=True):
            yield {"candidate": point.name, "band": band, "before": before, "after": after}


def _roc(each: Candidate) -> Iterator[Row]:
    for model, curve in each.roc.items():
        for at, rate in enumerate(curve):
            yield {"model": model, "false_positive_rate": at / (len(curve) - 1), "true_positive_rate": rate}


def _confusion(each: Candidate, classes: tuple[str, ...]) -> Iterator[Row]:
    for model, matrix in each.confusion.items():
        for true, counts in zip(classes, matrix, strict=True):
            for called, count in zip(classes, counts, strict=True):
                yield {"model": model, "true": true, "predicted": called, "mean_rows": count}
