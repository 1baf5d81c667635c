"""The report's argument, in words for someone who signs."""

from collections.abc import Iterator
from math import ceil, exp

from cohortveil.check.results import Check
from cohortveil.guarantees.budget import unit_of_account
from cohortveil.methods import guarantee_of
from cohortveil.releases.results import Summary
from cohortveil.spec import TablePlan
from cohortveil.spec.thresholds import PRESETS, Preset
from cohortveil.text.words import figure, percent, say_facts

_EXCEPTIONS = ("domains", "dates", "ages", "zips", "no_homogeneity", "no_homogeneity in crowds", "consent")
_HUGE_EPSILON = 14


def measured(check: Check) -> str:
    """Nothing for a share of people, which would give their number, or for a span, which two patients' values make."""
    if check.measured is None or check.rule in ("max_suppression", "e"):
        return ""
    if check.rule in _EXCEPTIONS:
        return f"Exceptions found: {figure(check.measured)}."
    return f"Measured: {f'{check.measured:.3g}' if check.rule == 'delta' else figure(check.measured)}."


def attacker(plan: TablePlan) -> Iterator[tuple[str, str]]:
    """What we assume, under a heading each."""
    yield "Who", "The recipient, or anyone who gets the shared files. They know the method and its settings."
    yield from (pair for pair in guarantee_of(plan).describe_attacker(plan).items() if pair[1])


def threshold(plan: TablePlan, summary: Summary) -> Iterator[str]:
    found, privacy = summary.guarantee, plan.privacy
    yield from filter(None, [guarantee_of(plan).describe_threshold(plan, summary.after)])
    if epsilon := found.epsilon or found.conditional_epsilon:
        unit = unit_of_account(plan)
        question = f"whether {unit} went into it" if found.hides_presence else f"which values {unit} had"
        seen = "Seeing the file" if found.epsilon else "Beyond what the rest of the file tells, seeing those values"
        odds = "over a million" if epsilon > _HUGE_EPSILON else f"up to {_round_up(exp(epsilon))}"
        yield (
            f"The privacy budget{'' if found.epsilon else ' for the noised values alone'} is ε = {epsilon:g}; smaller "
            f"is safer. {seen} can multiply an attacker's odds on {question} by {odds}"
            f"{f', except in rare outcomes, limited by δ = {found.delta:g}' if found.delta else ''}. "
            "No value of ε is agreed to be enough."
        )
    if privacy.preset:
        preset = PRESETS[privacy.preset]
        yield f'The steward chose the preset "{preset.title}". It assumes: {preset.assumes}'
    elif not plan.release.reason:
        yield "The spec gives no reason for this choice. Ask for one before you sign."


def _round_up(factor: float) -> str:
    """A bound that was rounded down would promise too much."""
    return f"{ceil(10 * factor) / 10:.1f}" if factor < 20 else f"{ceil(factor):,}"


def reaches(plan: TablePlan, summary: Summary, preset: Preset) -> str:
    after = summary.after
    if not guarantee_of(plan).counts_apply:
        return "It does not apply to noised values."
    if after.k < preset.k:
        return "This file does not reach it."
    if after.joined and after.joined.k < preset.k:
        return "The joined tables do not reach it."
    short = next((known.facts for known in after.known if known.k < preset.k), None)
    but = f", but not for someone who knows {say_facts(short, more=True)} from the file" if short else ""
    return f"The quasi-identifiers reach it{', counting rows' if after.unit == 'rows' else ''}{but}."


def short_of_preset(plan: TablePlan, summary: Summary) -> str | None:
    preset = PRESETS.get(plan.privacy.preset or "")
    after = summary.after
    if preset and min(after.k, after.joined.k if after.joined else after.k) < preset.k:
        return f'The file falls short of the chosen preset, "{preset.title}", which asks for k = {preset.k}.'
    if preset and 0 < plan.knows < preset.knows:
        return f'The file falls short of the chosen preset, "{preset.title}", which asks for knows = {preset.knows}.'
    return None


def good_for(plan: TablePlan, summary: Summary, loss: float | None) -> Iterator[str]:
    utility = summary.utility
    if loss is None:
        yield "The rows are made up. They suit trying out code and seeing broad patterns; check findings on real data."
    else:
        yield (
            f"The release lost {percent(loss, 2)} of the information in the quasi-identifiers. An untouched "
            "column loses 0%, and one replaced by its overall average loses 100%"
            f"{'; values further from the truth than that lose more' if loss > 1 else ''}."
        )
    if plan.knows and summary.information_kept is not None:
        yield f"Together with the facts, they keep {percent(summary.information_kept, 0)} of what they told, in bits."
    if plan.task and utility.usefulness is not None:
        yield (
            f'A simple model that predicts "{plan.task.target}" from the quasi-identifiers has '
            f"{percent(max(utility.usefulness, 0), 0)} of the skill that it has on the original."
        )
    else:
        yield "No model's skill was measured for this report."
    yield from filter(None, [guarantee_of(plan).researcher_note])
    yield "To go further, cohortveil compare tests a researcher's models and conclusions."
