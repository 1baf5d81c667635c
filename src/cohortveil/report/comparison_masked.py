"""A comparison with stand-ins for its counts and shares of patients. Its page is drawn from this alone."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose

from cohortveil.check.results import Known
from cohortveil.comparison.findings import list_findings
from cohortveil.comparison.results import ORIGINAL, Burden, Candidate, Comparison, OutcomeRate, Sweep
from cohortveil.risk.results import Assessment, mask_exposed, rows_mask
from cohortveil.spec import THRESHOLDS
from cohortveil.text.mask import FEW, SMALL_GROUP, Mask, note, share, stepped
from cohortveil.text.words import percent
from cohortveil.utility.results import Contrast, Spread


def mask_comparison(found: Comparison) -> Comparison:
    whole = found.candidate(ORIGINAL).risk
    mask = rows_mask(found.candidate(found.recommended or ORIGINAL).risk)
    mask(whole.rows)
    # What is left without a few vulnerable people, set beside the original, would be about those few.
    few = {key for key, count in mask_exposed(whole, mask).items() if count.text == FEW}
    gone = {each.name for each in found.candidates if each.data == "OR-NV" and each.without in few}
    found = replace(
        found,
        candidates=tuple(each for each in found.candidates if each.name not in gone),
        differences=tuple(each for each in found.differences if not {each.first, each.second} & gone),
    )
    cases = found.outcome_rates[0].rate_of_everyone if found.outcome_rates else 0.5
    design, balance = found.design, found.balance
    if design and design.baseline_accuracy:
        design = replace(design, baseline_accuracy=stepped(design.baseline_accuracy, design.test_rows))
    if balance:
        balance = replace(
            balance,
            cases=mask(balance.cases),
            controls=mask(balance.controls),
            controls_before=mask(balance.controls_before),
            before=_contrasts(balance.before, balance.cases, balance.controls_before),
            after=_contrasts(balance.after, balance.cases, balance.controls),
        )
    candidates = tuple(_candidate(_blur(each, whole), whole, mask, cases) for each in found.candidates)
    reason = found.reason
    for exact, each in zip(found.candidates, candidates, strict=True):
        if each.name == found.recommended and exact.cost and each.cost:
            reason = reason.replace(percent(exact.cost, 2), percent(each.cost, 2))
    shown = replace(
        found,
        reason=reason,
        candidates=candidates,
        design=design,
        balance=balance,
        sweep=_sweep(found.sweep) if found.sweep else None,
        outcome_rates=tuple(_rate(rate, whole, mask) for rate in found.outcome_rates if rate.vulnerable_to not in few),
        notes=tuple(map(note, found.notes)),
    )
    return replace(shown, findings=tuple(list_findings(shown)))


def say_at_risk(known: Known, each: Candidate) -> str:
    """As a share in steps. A release may show that nobody is left at risk, where its own rule says so."""
    if not known.at_risk and each.meets_rule and known.facts <= (each.knows or 0):
        return "none"
    return share(known.at_risk, each.risk.people).text + " (estimate)" * known.estimate


def _blur(each: Candidate, whole: Assessment) -> Candidate:
    """A loss or an error that comes of leaving a few people out would give their number."""
    if not 0 < whole.people - each.risk.people < SMALL_GROUP:
        return each
    bands = (
        replace(band, loss=None, share_lost=band.share_lost and stepped(band.share_lost, band.rows))
        for band in each.subgroups
    )
    columns = (
        replace(column, total_variation=stepped(column.total_variation, whole.people))
        for column in each.conclusions.columns
    )
    return replace(
        each,
        loss=each.loss and stepped(each.loss, whole.people),
        information_kept=each.information_kept and stepped(each.information_kept, whole.people),
        subgroups=tuple(bands),
        conclusions=replace(each.conclusions, columns=tuple(columns), queries=None),
    )


def _candidate(each: Candidate, whole: Assessment, mask: Mask, cases: float) -> Candidate:
    risk, found, top = each.risk, each.conclusions, THRESHOLDS[-1]
    sizes = {(band.column, band.band): band.people for band in whole.subgroups}
    people = min(risk.people, whole.people)
    curves = (
        replace(curve, survival=tuple(stepped(at, size) for at in curve.survival))
        for curve in found.survival
        if (size := sizes.get((curve.column, curve.band), 0) * people / whole.people) > 2 * SMALL_GROUP + 1
    )
    return replace(
        each,
        risk=replace(
            risk,
            rows=mask(risk.rows),
            at_risk=risk.at_risk
            | {top: mask_exposed(risk, mask)[top] if each.name == ORIGINAL else mask(risk.at_risk[top])},
            homogeneous=mask(risk.homogeneous),
            average_risk=float(f"{risk.average_risk:.2g}"),
        ),
        with_facts=tuple(replace(known, average_risk=float(f"{known.average_risk:.2g}")) for known in each.with_facts),
        share_meeting_k=stepped(each.share_meeting_k, whole.people),
        subgroups=tuple(
            _burden(band, whole, risk, mask, sizes.get((band.column, band.band))) for band in each.subgroups
        ),
        conclusions=replace(
            found,
            columns=tuple(_spread(column, people) for column in found.columns),
            baseline=_contrasts(found.baseline, cases * people, (1 - cases) * people),
            survival=tuple(curves),
        ),
        confusion={model: [_cells(row) for row in matrix] for model, matrix in each.confusion.items()},
    )


def _sweep(sweep: Sweep) -> Sweep:
    points = (
        replace(
            point,
            confusion=[_cells(row) for row in point.confusion],
            shares=tuple(stepped(part, sweep.rows) for part in point.shares),
        )
        for point in sweep.points
    )
    return replace(sweep, points=tuple(points), shares=tuple(stepped(part, sweep.rows) for part in sweep.shares))


def _cells(counts: Sequence[float]) -> list[float]:
    """As shares of the row: beside a total, the other counts would give a small one back."""
    return [share(count, sum(counts)) for count in counts]


def _burden(band: Burden, whole: Assessment, after: Assessment, mask: Mask, people: int | None) -> Burden:
    vulnerable, before = whole.at_risk[THRESHOLDS[-1]], band.at_risk_before
    rows = max(round(share(band.rows, whole.rows, whole.people) * mask(whole.rows)), 1)
    decrease: float | None
    decrease = share(before - band.at_risk, before) if band.at_risk is not None and band.at_risk <= before else None
    if decrease and not after.at_risk[THRESHOLDS[-1]]:  # The page says anyway that nobody is left at risk.
        decrease = 1.0
    left_out = share(band.left_out_rows or 0, band.rows, people)
    return replace(
        band,
        rows=rows,
        at_risk_before=round(share(before, vulnerable) * mask(vulnerable)),
        at_risk=None,
        decrease_percent=100 * decrease if decrease else None,
        left_out_rows=round(left_out * rows) if left_out > share(0, band.rows, people) else None,
    )


def _rate(rate: OutcomeRate, whole: Assessment, mask: Mask) -> OutcomeRate:
    return replace(
        rate,
        rows=mask(rate.rows),
        rate=None if rate.rate is None else stepped(rate.rate, rate.rows),
        rate_of_rest=None if rate.rate_of_rest is None else stepped(rate.rate_of_rest, whole.rows - rate.rows),
        rate_of_everyone=stepped(rate.rate_of_everyone, whole.people),
    )


def _spread(column: Spread, people: int) -> Spread:
    """The mean and the deviation of a 0/1 flag are each a share of people."""
    mean, deviation = column.mean_before, column.deviation_before
    if mean is None or deviation is None or not isclose(deviation**2, mean * (1 - mean), abs_tol=1e-9):
        return column
    after = None if column.mean is None else stepped(column.mean, people)
    return replace(column, mean_before=stepped(mean, people), mean=after, deviation_before=None, deviation=None)


def _contrasts(rows: Sequence[Contrast], cases: float, controls: float) -> tuple[Contrast, ...]:
    """A column's shares add up to 1, so where one is withheld, the others lose the tests that would sharpen them."""
    withheld = {row.term.partition(": ")[0] for row in rows if row.cases is None}
    shown = []
    for row in rows:
        if row.cases is not None and row.controls is not None and 0 <= row.cases <= 1 and 0 <= row.controls <= 1:
            row = replace(row, cases=stepped(row.cases, cases), controls=stepped(row.controls, controls))
            if row.term.partition(": ")[0] in withheld:
                row = replace(row, standardized_difference=None, p=None)
        shown.append(row)
    return tuple(shown)
