"""Which attackers a table stops and which it does not, in patients. The counts are masked, as these get forwarded."""

from collections.abc import Collection

from cohortveil.risk.results import Assessment, people_mask
from cohortveil.runtime import quoted
from cohortveil.text.words import percent, say_facts

_NAMED_COLUMNS, _MOST_UNCOVERED = 3, 200


def say_people(count: int, found: Assessment, estimate: bool = False) -> str:
    mask = people_mask(found)
    shown, unit = mask(count) or "none", "patients" if found.unit == "people" else "rows"
    if estimate:
        return f"an estimated {percent(mask(count) / mask(found.people), 0).removeprefix('about ')} of the {unit}"
    return f"{shown} of the {mask(found.people)} {unit}"


def say_first_success(found: Assessment, uncovered: Collection[str], knows: int) -> str:
    """To follow a sentence on the attacker who was stopped. `uncovered` are the released columns outside the rule."""
    first = next((known for known in found.known if known.at_risk), None)
    if first is None:
        last = found.known[-1]
        how = ", by an estimate" * last.estimate
        return f"Nor can someone who knows any {say_facts(last.facts, more=True)} from the file{how}."
    can = f"can, for {say_people(first.at_risk, found, first.estimate)}"
    if not first.facts or (first.facts <= knows and not uncovered):
        return f"Someone who uses the links between her rows {can}."
    if first.facts > knows:
        return f"Someone who knows {say_facts(first.facts, more=not knows)} {can}."
    one = "If it is" if first.facts == 1 else "If one is"
    return (
        f"{one} in a column that the rule does not cover, they {can}. Those are {quoted(uncovered, _MOST_UNCOVERED)}."
    )


def say_curve(found: Assessment) -> str:
    if not found.exposed_by:
        return "k says nothing of kept columns; there are none here."
    if found.crowd < 2:
        return "With k = 1, no crowd is asked for. The other columns may single out anyone."
    steps = [
        f"with {say_facts(known.facts, more=True)}, {say_people(known.at_risk, found, known.estimate)}"
        for known in found.known[1:]
    ]
    telling = sorted(found.exposed_by, key=lambda name: -found.exposed_by[name])[:_NAMED_COLUMNS]
    named = [name for name in telling if found.exposed_by[name]]
    return (
        f"In a crowd of under {found.crowd:,} for someone who knows more than the quasi-identifiers: "
        f"{'; '.join(steps)}.{f' The columns that expose most: {quoted(named)}.' if named else ''}"
    )
