"""What the terminal, the web page and notebooks all say of a result."""

from collections.abc import Iterator, Sequence

from cohortveil.check.results import SignOff
from cohortveil.releases.results import Summary
from cohortveil.risk.results import ContextRisk, PopulationRisk
from cohortveil.runtime import quoted
from cohortveil.spec.consent import POOLED
from cohortveil.spec.context import ACQUAINTANCES, USUAL_BREACH
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.words import percent

_STATED = "Stated in the spec."
_BY = {"table": "by the population table", "zayatz": "by Zayatz's estimate", "pitman": "by Pitman's estimate"}


def say_left_out(summary: Summary) -> Iterator[str]:
    if not (found := summary.consent):
        return
    yield (
        f"Left out first, for want of consent: {found.left_out_people:,} of {found.people:,} people, "
        f"with {found.left_out_rows:,} rows."
    )
    if named := [group for group in found.subgroups if group.left_out and group.band != POOLED]:
        worst = max(named, key=lambda group: group.left_out / group.people)
        yield f"That thins {worst.column} {worst.band} most: {percent(worst.left_out / worst.people)} were left out."
    if found.removed_columns:
        yield f"Columns removed for want of consent: {quoted(found.removed_columns, most=60)}."


def say_sign_offs(found: Sequence[SignOff]) -> Iterator[str]:
    if not found:
        yield "No sign-off is recorded."
    for each in found:
        whose = f" by {each.by}{f' ({each.role})' if each.role else ''} on {each.signed}" if each.by else ""
        said = (
            f"covers the shared files, until {each.review_by}." if each.covers else "does NOT cover the shared files."
        )
        yield " ".join(
            [f"The sign-off{whose} {said}", *each.problems, *([f"Its note: {each.note}"] if each.note else [])]
        )
        if each.flags:
            yield "When it was signed, the report flagged these:"
            yield from (f"  - {flag}" for flag in each.flags)


def say_population(found: PopulationRisk) -> Iterator[str]:
    yield ""
    yield "The chance of a right match, for someone who"
    yield f"  knows that the patient is in the table (prosecutor): {percent(found.prosecutor, 2)} at worst"
    if found.journalist is not None and found.marketer is not None:
        yield f"  does not know that (journalist): {percent(found.journalist, 2)} at worst"
        yield f"  matches every row (marketer): {percent(found.marketer, 2)}, or {found.expected_matches:,.1f} rows"
    if found.household is not None:
        yield f"  needs only one member of a household: {percent(found.household, 2)} on average"
    if (unique := found.uniqueness) and unique.estimate is not None:
        yield (
            f"{percent(unique.sample)} of the table is unique, and {_BY[unique.by]} "
            f"{percent(unique.estimate)} of the population is."
        )
    yield from found.notes
    if (first := found.drivers[0]).average_risk_without is not None:
        yield (
            f'Leaving out "{first.columns[0]}" would lower the average risk most: from '
            f"{percent(found.prosecutor_average)} to {percent(first.average_risk_without)}."
        )
    for size, what in ((2, "pair"), (3, "three")):
        if worst := next((driver for driver in found.drivers if len(driver.columns) == size), None):
            yield f"The most telling {what}: {quoted(worst.columns)} (average risk {percent(worst.average_risk)})."


def list_factors(before: ContextRisk, after: ContextRisk | None) -> Iterator[tuple[str, str, str]]:
    """Each factor of the overall risk, its value, and where it comes from."""
    if before.setting == "public":
        yield "That someone tries", "100%", "The release is public, so it is taken as certain."
    else:
        breach = "The default, a customary figure from an old survey." if before.breach == USUAL_BREACH else _STATED
        known = f"From the spec's prevalence, for a recipient who knows {ACQUAINTANCES} people."
        yield "That the recipient tries", percent(before.attempt or 0), _STATED
        yield "That the recipient knows a patient", percent(before.acquaintance or 0), known
        yield "That the file gets out", percent(before.breach), breach
        yield "That someone tries", percent(before.chance_of_attempt), "The largest of those three."
    measured = f"Measured: the {'largest' if before.setting == 'public' else 'mean'} of 1 / crowd, over the patients."
    for when, found in (("original", before), *([("release", after)] if after else [])):
        # In public the risk is 1 / the smallest crowd, which may be a few patients.
        few = found.setting == "public" and found.data_risk > 1 / SMALL_GROUP and found is before
        shown = (
            f">{percent(1 / SMALL_GROUP, 0)}" if few else percent(risk)
            for risk in (found.data_risk, found.overall_risk)
        )
        yield f"Risk in the {when}'s data", next(shown), measured
        yield f"Overall risk of the {when}", next(shown), "That someone tries, times the risk in the data."


def say_context(found: ContextRisk) -> str:
    return (
        f"Overall risk: {percent(found.overall_risk)}. That is a chance of {percent(found.chance_of_attempt, 0)} that "
        f"someone tries, times a risk of {percent(found.data_risk)} in the data."
    )
