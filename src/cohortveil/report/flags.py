"""What the privacy officer must weigh before signing. The report lists these first, and a sign-off records them."""

from collections.abc import Iterator

from cohortveil.attacks import findings
from cohortveil.attacks.results import Attacks
from cohortveil.guarantees.attackers import say_people
from cohortveil.methods import guarantee_of
from cohortveil.releases.damage import say_falsified, say_vanished
from cohortveil.releases.results import Summary
from cohortveil.report.argument import short_of_preset
from cohortveil.risk.results import rows_mask
from cohortveil.spec import TablePlan
from cohortveil.text.words import say_facts


def release_flags(plan: TablePlan, summary: Summary) -> Iterator[str]:
    """Counts are masked, as the report may be forwarded. The summary may be one that an earlier version stored."""
    yield from say_vanished(summary.columns)
    if summary.guarantee.too_little_left:
        yield "Too little of the facts is left for most research."
    if not guarantee_of(plan).protects(plan):
        yield "The release has no formal guarantee."
    if short := short_of_preset(plan, summary):
        yield short
    yield from _exposure(plan, summary)
    yield from say_falsified(summary)
    if summary.leaks_with_earlier:
        yield "Together with an earlier release, this one leaks."
    if "checklist" in summary.method_figures:
        yield "A person must confirm the Safe Harbor checklist."
    if summary.seeded:
        yield "The run was seeded: anyone who has or guesses the seed can undo the shuffle."
    if not plan.release.recipient:
        yield "The spec names no recipient."
    if not plan.release.purpose:
        yield "The spec states no purpose."
    if not plan.privacy.preset and not plan.release.reason:
        yield "The spec gives no reason for its choice of protection."


def _exposure(plan: TablePlan, summary: Summary) -> Iterator[str]:
    after, rows, guarantee = summary.after, rows_mask(summary.after), guarantee_of(plan)
    first = next((known for known in after.known[1:] if known.at_risk > after.known[0].at_risk), None)
    if not guarantee.covers_file and first:
        yield (
            f"Someone who knows {say_facts(first.facts, more=True)} from the file finds a crowd of under "
            f"{after.crowd:,} for {say_people(first.at_risk, after, first.estimate)}. "
            "Decide whether the recipient could know that much."
        )
    elif not (guarantee.covers_file or after.known) and after.unique_with_column and after.unique_with_kept:
        yield (
            "Someone who also knows the kept and sensitive columns can single out "
            f"{rows(after.unique_with_kept)} of the {rows(after.rows)} rows. "
            "Decide whether the recipient could know them."
        )
    if not guarantee.covers_file and guarantee.counts_apply and after.homogeneous and not plan.roles.sensitive_facts:
        yield f"For {rows(after.homogeneous)} rows, a sensitive value can be read off without finding the row."
    for link in summary.linked:
        if link.unique:
            yield f'"{link.column}" links each patient\'s rows, and some of those histories are unique.'
    if after.joined and after.joined.k < (plan.privacy.k or 1):
        yield "The rule holds for each table by itself, and not once the tables are joined."
    for table in after.joined.tables if after.joined else ():
        if table.unique_with_kept:
            yield (
                "Someone who also knows the other columns, of this table and those that it joins, can single out "
                f"rows of {table.file}."
            )
        if table.homogeneous:
            yield f"For some rows of {table.file}, a sensitive value can be read off without finding the row."


def attack_flags(found: Attacks | None) -> Iterator[str]:
    if found is None:
        yield "No attacks on this release are recorded."
        return
    if findings.any_leak(found) or not found.attacks:
        aims = dict.fromkeys(findings.aim(each.name, each.secret, each.earlier) for each in found.attacks if each.leaks)
        which = "; ".join(aim[0].lower() + aim[1:] for aim in aims)
        yield f"{findings.headline(found)} These worked: {which}." if which else findings.headline(found)
    # It applies to every release, and is missed only with all that need a control.
    missed = [each for each in found.not_run if each.name == "membership"]
    if missed and not any(each.name == "membership" for each in found.attacks):
        yield f"The attacks that need a control were not run. {missed[0].why}"
