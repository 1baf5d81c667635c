"""What a comparison found, in a few sentences."""

from collections.abc import Iterator, Sequence

from cohortveil.comparison.results import ORIGINAL, UNCLEAR, VULNERABLE, WORSE, Burden, Candidate, Comparison, Design
from cohortveil.spec import THRESHOLDS
from cohortveil.text.mask import roughly
from cohortveil.text.words import MEASURES, listed, p_value, percent, rows_of, signed
from cohortveil.utility.results import ALPHA, Effect

_NAMED = 3


def list_findings(found: Comparison) -> Iterator[str]:
    design, best = found.design, found.candidate(found.recommended) if found.recommended else None
    if design:
        yield from _models(found, design, best)
    if found.sweep and found.sweep.chosen:
        yield f"Within the limits on KL, {found.sweep.chosen} is the most useful. The sweep itself reads the data."
    yield from _say_dropping(found, design)
    if best and best.with_facts:
        yield (
            f"{best.name} keeps {percent(best.information_kept or 0)} of the information in the quasi-identifiers and "
            "facts. A subgroup's loss and its rows at risk are of the quasi-identifiers alone."
        )
    if best and best.removed_rows:
        yield f"Rows that {best.name} removes by truncation or from long histories: {roughly(best.removed_rows)}."
    if best:
        yield from _who_pays(best, design)
        yield from _conclusions(best)


def _models(found: Comparison, design: Design, best: Candidate | None) -> Iterator[str]:
    measure, chance = MEASURES[design.measure], 0.5 if design.classes else 0
    if found.candidate(ORIGINAL).intervals[design.lead_model][design.measure][0] <= chance:
        yield f'Even the original does not clearly predict "{design.target}", so the models cannot tell releases apart.'
    if best:
        yield f"Beside the original, the {measure} of {best.name} {_change(found, design, best)}."
    if worse := [each.name for each in found.candidates if each.data == "FA" and each.verdict == WORSE]:
        shown = worse if len(worse) <= 2 * _NAMED else [*worse[: 2 * _NAMED - 1], f"{len(worse) - 2 * _NAMED + 1} more"]
        yield f"Clearly worse than the original: {listed(shown)}."


def _change(found: Comparison, design: Design, candidate: Candidate) -> str:
    key = (ORIGINAL, candidate.name, design.lead_model, design.measure)
    each = next(each for each in found.differences if (each.first, each.second, each.model, each.measure) == key)
    low, high = each.interval
    verdict = each.verdict
    if verdict == UNCLEAR and low * high > 0:
        verdict = "not significant once the many comparisons are allowed for"
    return f"changes by {signed(each.change)} ({signed(low)} to {signed(high)}; {verdict})"


def _say_dropping(found: Comparison, design: Design | None) -> Iterator[str]:
    rows = found.candidate(ORIGINAL).risk.rows
    if found.candidate(ORIGINAL).risk.at_risk[THRESHOLDS[-1]] == rows:
        yield "Dropping those with a risk above 10% instead would leave no row."
    for dropped in (each for each in found.candidates if (each.data, each.without) == ("OR-NV", THRESHOLDS[-1])):
        if dropped.risk.rows == rows:
            continue
        effect = f" {MEASURES[design.measure]} then {_change(found, design, dropped)}." if design else ""
        removed = rows_of(rows - dropped.risk.rows, rows)
        yield f"Dropping those with a risk above 10% instead would remove {removed}.{effect}"
        gone = sorted(_bands(dropped), key=lambda band: -(band.left_out_rows or 0) / band.rows)[:_NAMED]
        shares = [
            f"{_name(band)} ({percent(band.left_out_rows / band.rows, 0)})" for band in gone if band.left_out_rows
        ]
        if shares:
            yield f"Most would vanish of {listed(shares)}."
    for rate in found.outcome_rates:
        if rate.vulnerable_to == THRESHOLDS[-1] and rate.rate is not None and rate.p is not None and rate.p < ALPHA:
            yield (
                f"Rows with a risk above 10% have the outcome {'more' if (rate.z or 0) > 0 else 'less'} often than the "
                f"rest: {percent(rate.rate)} against {percent(rate.rate_of_rest or 0)} (p {p_value(rate.p)})."
            )


def _who_pays(best: Candidate, design: Design | None) -> Iterator[str]:
    distorted = sorted((band for band in _bands(best) if band.loss), key=lambda band: -(band.share_lost or 0))[:_NAMED]
    if distorted:
        losses = [f"{_name(band)} ({percent(band.share_lost or 0)})" for band in distorted]
        yield f"Under {best.name}, the subgroups that lose most are {listed(losses)}."
    hurt = [band for band in best.subgroups if band.change_interval and band.change_interval[1] < 0]
    if design and hurt:
        drops = [f"{_name(b)} ({signed(b.change or 0)})" for b in sorted(hurt, key=lambda b: b.change or 0)[:_NAMED]]
        yield f"Its {MEASURES[design.measure]} falls most for {listed(drops)}."


def _conclusions(best: Candidate) -> Iterator[str]:
    effects: Sequence[Effect] = (*best.conclusions.effects, *best.conclusions.hazard_ratios)
    lost = sum(each.estimate is None for each in effects)
    if effects:
        yield (
            f"Of {len(effects):,} estimated effects, the sign changes in {sum(e.sign_changed for e in effects):,} and "
            f"the significance in {sum(each.significance_changed for each in effects):,}"
            f"{f'; no estimate is left for {lost:,}' if lost else ''}."
        )


def _bands(candidate: Candidate) -> list[Burden]:
    return [band for band in candidate.subgroups if band.column != VULNERABLE]


def _name(band: Burden) -> str:
    return "the vulnerable" if band.column == VULNERABLE else f"{band.column} {band.band}"
