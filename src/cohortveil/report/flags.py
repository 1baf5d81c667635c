"""What the privacy officer must weigh before signing. The report lists these first, and a sign-off records them."""

from collections.abc import Iterator

from cohortveil.core.attacks import Attacks
from cohortveil.core.results import Summary
from cohortveil.core.spec import Spec
from cohortveil.report import attack_findings as findings
from cohortveil.report.argument import short_of_preset
from cohortveil.report.damage import say_falsified, say_vanished
from cohortveil.report.mask import rows_mask


def has_formal_guarantee(spec: Spec, summary: Summary) -> bool:
    kind = summary.guarantee.kind
    return kind in ("anatomy", "dp") or (kind == "k-anonymity" and (spec.privacy.k or 1) > 1)


def counts_apply(summary: Summary) -> bool:
    """Whether the sizes of the released classes say anything of risk."""
    return summary.guarantee.kind not in ("dp", "noise") or summary.method == "sample-k"


def release_flags(spec: Spec, summary: Summary) -> Iterator[str]:
    """Counts are masked, as the report may be forwarded. The summary may be one that an earlier version stored."""
    yield from say_vanished(summary.columns)
    if not has_formal_guarantee(spec, summary):
        yield "The release has no formal guarantee."
    if short := short_of_preset(spec, summary):
        yield short
    yield from _exposure(spec, summary)
    yield from say_falsified(summary)
    if any("LEAK" in limit for limit in summary.guarantee.limits):
        yield "Together with an earlier release, this one leaks."
    if "checklist" in summary.method_figures:
        yield "A person must confirm the Safe Harbor checklist."
    if summary.seeded:
        yield "The run was seeded: anyone who has or guesses the seed can undo the shuffle."
    if not spec.release.recipient:
        yield "The spec names no recipient."
    if not spec.release.purpose:
        yield "The spec states no purpose."
    if not spec.privacy.preset and not spec.release.reason:
        yield "The spec gives no reason for its choice of protection."


def _exposure(spec: Spec, summary: Summary) -> Iterator[str]:
    after, rows = summary.after, rows_mask(summary.after)
    if summary.guarantee.kind != "dp" and after.unique_with_column and after.unique_with_kept:
        yield (
            "Someone who also knows the kept and sensitive columns can single out "
            f"{rows(after.unique_with_kept)} of the {rows(after.rows)} rows. "
            "Decide whether the recipient could know them."
        )
    if summary.guarantee.kind != "dp" and counts_apply(summary) and after.homogeneous:
        yield f"For {rows(after.homogeneous)} rows, a sensitive value can be read off without finding the row."
    for link in summary.linked:
        if link.unique:
            yield f'"{link.column}" links each patient\'s rows, and some of those histories are unique.'
    if after.joined and after.joined.k < (spec.privacy.k or 1):
        yield "The rule holds for each table by itself, and not once the tables are joined."
    for table in after.joined.tables if after.joined else ():
        if table.unique_with_kept:
            yield (
                "Someone who also knows the other columns, of this table and those that it joins, can single out "
                f"rows of {table.name}.csv."
            )
        if table.homogeneous:
            yield f"For some rows of {table.name}.csv, a sensitive value can be read off without finding the row."


def attack_flags(found: Attacks | None) -> Iterator[str]:
    if found is None:
        yield "No attacks on this release are recorded."
        return
    if findings.any_leak(found) or not found.attacks:
        aims = dict.fromkeys(findings.aim(each.name, each.secret, each.earlier) for each in found.attacks if each.leaks)
        which = "; ".join(aim[0].lower() + aim[1:] for aim in aims)
        yield f"{findings.headline(found)} These worked: {which}." if which else findings.headline(found)
    for each in found.not_run:
        if each.name == "membership":  # It applies to every release, and is missed only with all that need a control.
            yield f"The attacks that need a control were not run. {each.why}"
