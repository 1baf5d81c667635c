"""The parts of the report's argument that depend on the kind of guarantee, in words for someone who signs."""

from collections.abc import Iterator
from math import ceil, exp

from cohortveil.core.joined import TableRisk
from cohortveil.core.presets import PRESETS, Preset
from cohortveil.core.results import Assessment, Check, Summary
from cohortveil.core.spec import Spec
from cohortveil.report.verdict import unit_of_account
from cohortveil.report.words import figure, percent

_CLUSTERS = "Similar patients were put in groups, and the rows of a group were given the same quasi-identifiers."
_METHODS = {
    "cluster": _CLUSTERS,
    "mdav": _CLUSTERS,
    "zheng": _CLUSTERS,
    "mo-obam": _CLUSTERS,
    "mondrian": "The table was cut into ever smaller groups for as long as each met the rule.",
    "lattice": "Each quasi-identifier was made broader, alike for everyone, until the rule was met.",
    "cell-suppression": "Cells that made a patient stand out were blanked with a star. The others are true.",
    "anatomy": "Rows were put in groups, and their sensitive values moved to a second file that gives them by group.",
    "safe-harbor": "The listed identifiers were removed, and the columns taken for dates, ages or ZIP codes cut short.",
    "noise": "Random amounts were added to the quasi-identifiers that are numbers, dates or ranks.",
    "laplace": "Cells were changed at random, by amounts that the privacy budget sets. Each row is still a patient's.",
    "hybrid": "Similar patients were put in groups, and some of their values were also changed at random.",
    "sample-k": "A secret sample was drawn, its values were put in fixed bands, and rare rows were left out.",
    "synthetic": "Counts were taken from the table with random noise, and new rows were made up to fit those counts.",
}
_EXCEPTIONS = ("domains", "dates", "ages", "zips", "no_homogeneity", "consent")
_HUGE_EPSILON = 14


def method(summary: Summary) -> str:
    return _METHODS.get(summary.method, "")


def measured(check: Check) -> str:
    """Nothing for a share of people, which would give their number, or for a span, which two patients' values make."""
    if check.measured is None or check.rule in ("max_suppression", "e"):
        return ""
    if check.rule in _EXCEPTIONS:
        return f"Exceptions found: {figure(check.measured)}."
    return f"Measured: {f'{check.measured:.3g}' if check.rule == 'delta' else figure(check.measured)}."


def attacker(summary: Summary) -> Iterator[tuple[str, str]]:
    """What we assume, under a heading each."""
    found = summary.guarantee
    yield "Who", "The recipient, or anyone who gets the shared files. They know the method and its settings."
    if found.kind == "dp":
        yield "They know", "Anything at all from other sources, even every other patient's record."
        presence = ", or that she is in the data" if found.hides_presence else ""
        yield "They want", f"To learn a patient's values{presence}."
        yield "They lack", "The random draws, the evidence and the steward's private files."
        return
    yield "They know", "That a patient is in the data, and her quasi-identifiers, as a neighbour or an employer might."
    yield "They want", "To find her row, or to learn one of her sensitive values."
    yield "They lack", "Her other columns, any other release about her, the evidence and the steward's private files."
    if found.kind == "anatomy":
        yield "Note", "They can often find her row. Only its link to her sensitive value is protected."
    elif found.kind != "k-anonymity":
        yield "Note", "This release promises nothing against them. The figures below show how exposed it is."


def threshold(spec: Spec, summary: Summary) -> Iterator[str]:
    found, privacy = summary.guarantee, spec.privacy
    if found.kind == "k-anonymity":
        k = privacy.k or 1
        yield (
            f"The threshold is k = {k:,}: each row must look like those of at least {k:,} {summary.after.unit}, so "
            "that its quasi-identifiers leave an attacker at least that many to choose from."
        )
    elif found.kind == "anatomy":
        yield f"The threshold is l = {privacy.l:g}: no sensitive value is more than 1 in {privacy.l:g} of a group."
    elif found.kind != "dp":
        yield "This release has no threshold of risk that its method guarantees."
    if epsilon := found.epsilon or found.conditional_epsilon:
        unit = unit_of_account(spec)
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
    elif not spec.release.reason:
        yield "The spec gives no reason for this choice. Ask for one before you sign."


def _round_up(factor: float) -> str:
    """A bound that was rounded down would promise too much."""
    return f"{ceil(10 * factor) / 10:.1f}" if factor < 20 else f"{ceil(factor):,}"


def reaches(summary: Summary, preset: Preset) -> str:
    after = summary.after
    if summary.guarantee.kind == "noise":
        return "It does not apply to noised values."
    if after.k < preset.k:
        return "This file does not reach it."
    if after.joined and after.joined.k < preset.k:
        return "The joined tables do not reach it."
    tables: tuple[Assessment | TableRisk, ...] = (after, *(after.joined.tables if after.joined else ()))
    but = ", but not once other columns are known" if any(table.unique_with_kept for table in tables) else ""
    return f"The quasi-identifiers reach it{', counting rows' if after.unit == 'rows' else ''}{but}."


def short_of_preset(spec: Spec, summary: Summary) -> str | None:
    preset = PRESETS.get(spec.privacy.preset or "")
    after = summary.after
    if preset and min(after.k, after.joined.k if after.joined else after.k) < preset.k:
        return f'The file falls short of the chosen preset, "{preset.title}", which asks for k = {preset.k}.'
    return None


def good_for(spec: Spec, summary: Summary, loss: float | None) -> Iterator[str]:
    utility = summary.utility
    if loss is None:
        yield "The rows are made up. They suit trying out code and seeing broad patterns; check findings on real data."
    else:
        yield (
            f"The release lost {percent(loss, 2)} of the information in the quasi-identifiers. An untouched "
            "column loses 0%, and one replaced by its overall average loses 100%"
            f"{'; values further from the truth than that lose more' if loss > 1 else ''}."
        )
    if spec.task and utility.usefulness is not None:
        yield (
            f'A simple model that predicts "{spec.task.target}" from the quasi-identifiers has '
            f"{percent(max(utility.usefulness, 0), 0)} of the skill that it has on the original."
        )
    else:
        yield "No model's skill was measured for this report."
    if summary.guarantee.kind == "anatomy":
        yield "The sensitive value is known by group alone, so its links with the other columns are weakened."
    yield "To go further, cohortveil compare tests a researcher's models and conclusions."
