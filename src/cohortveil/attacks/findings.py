"""What an attack found, in words. No attack shows that a release is without risk, and no sentence here says so."""

from collections.abc import Iterable, Iterator

from cohortveil.attacks.results import Attack, Attacks, BandRates, Geography, Located, Rates
from cohortveil.runtime import quoted
from cohortveil.text.mask import WITHHELD, roughly, share, widened
from cohortveil.text.words import percent

_AIMS = {
    "linkage": "Finding a patient's row",
    "facts": "Finding a patient by her most telling facts",
    "intervals": "Finding a patient by the days between her dates",
    "linkage_kept": "Finding a patient's row, with all facts and kept columns known too",
    "linkage_outside": "Finding a patient's row from the outside table",
    "extremes": "Finding whoever is highest or lowest",
    "sequences": "Finding a patient by her history",
    "singling_out": "Describing exactly one real patient",
    "linkability": "Telling that two records are one patient's",
    "membership": "Telling who is in the file",
    "membership_kept": "Telling who is in the file, with all facts and kept columns known too",
    "inference": "Guessing {secret}",
    "inference_kept": "Guessing {secret}, with all facts and kept columns known too",
    "homogeneity": "Reading off a value that a whole class shares",
    "skewness": "Betting on a value that is unusually common in a class",
    "similarity": "Learning from a class whose values are all alike",
    "intersection": "Learning a sensitive value by combining this release with {earlier}",
    "join": "Joining a patient's rows in this release and in {earlier}",
    "telling_columns": "Naming columns that single people out",
    "stand_ins": "Naming columns that stand in for a dropped one",
    "geography": "Telling where the patients are",
}
_WIDE = 0.5


def aim(name: str, secret: str | None = None, earlier: str | None = None) -> str:
    return _AIMS[name].format(secret=f'"{secret}"' if secret else "a sensitive value", earlier=earlier or "another")


def title(attack: Attack) -> str:
    return aim(attack.name, attack.secret, attack.earlier) + _place([attack.table])


def _place(tables: Iterable[str | None]) -> str:
    files = [f"{table}.csv" for table in tables if table]
    return f" (in {', '.join(files)})" if files else ""


def span(found: Rates) -> str:
    ends = widened(found.interval, found.targets)
    return " to ".join(map(percent, ends)) if ends else f"{WITHHELD} for so few targets"


def tally(successes: float, targets: int) -> str:
    worked = share(successes, targets).text
    return f"{'some or none' if worked == WITHHELD else worked} of {roughly(targets)}"


def verdict(attack: Attack) -> str:
    if attack.leaks and attack.beyond_rule:
        return "Leak, beyond what the rule covers"
    if attack.leaks:
        hinted = attack.figures.get("by_labels_alone", 1) <= (attack.allowed or 0)
        return "Leak, as the facts hint at one another" if hinted else "Leak"
    if attack.allowed and attack.interval[0]:
        return f"No leak found by this attack, which does no better than a guess among {1 / attack.allowed:,.0f}"
    if attack.interval[1] - attack.interval[0] > _WIDE:
        return "No leak found by this attack, but a large one could have been missed"
    return "No leak found by this attack"


def finding(attack: Attack) -> str:
    control = (
        f", and for {tally(attack.control_successes, attack.control_targets)} in the control"
        if attack.control_targets
        else ""
    )
    said, what = verdict(attack), title(attack)
    return (
        f"{what}: {said.replace('Leak', 'LEAK') if attack.leaks else said[0].lower() + said[1:]}. "
        f"It worked for {tally(attack.successes, attack.targets)} targets{control}; the excess risk is {span(attack)}."
    )


def headline(found: Attacks) -> str:
    leaks, count = sum(attack.leaks for attack in found.attacks), len(found.attacks)
    if beyond := sum(attack.leaks and attack.beyond_rule for attack in found.attacks):
        which = f"{beyond} of them " if beyond < leaks else "each " if leaks > 1 else ""
        return f"{leaks} of {count} attacks found a leak, {which}by drawing on more columns than the rule covers."
    if leaks:
        return f"{leaks} of {count} attacks found a leak."
    if any_leak(found):
        return "The release gives something away through its columns, although no attack on a patient found a leak."
    return f"No leak was found by the {count} attacks that ran." if count else "No attack could be run on this release."


def leaks_first(found: Attacks) -> list[Attack]:
    return sorted(found.attacks, key=lambda attack: not attack.leaks)


def places_leak(found: Attacks) -> bool:
    first = found.geography.after.ranked_first if found.geography else None
    return bool(first and first.interval[0])


def any_leak(found: Attacks) -> bool:
    return any(
        [*(attack.leaks for attack in found.attacks), found.telling_columns, found.stand_ins, places_leak(found)]
    )


def worst_band(attack: Attack) -> BandRates | None:
    """A subgroup that is surely worse off than the whole, if there is one."""
    worst = max(attack.subgroups, key=lambda band: band.interval[0], default=None)
    return worst if worst and worst.interval[0] > max(attack.interval[1], attack.allowed or 0) else None


def columns(found: Attacks) -> Iterator[str]:
    if found.telling_columns:
        first = found.telling_columns[0]
        yield (
            f"Columns that single people out: {quoted((each.column for each in found.telling_columns), most=60)}. "
            f'Knowing "{first.column}" too singles out {tally(first.successes, first.targets)} targets.'
        )
    for dropped in dict.fromkeys(each.dropped for each in found.stand_ins):
        names = quoted(each.column for each in found.stand_ins if each.dropped == dropped)
        yield f'"{dropped}" was dropped, but can be told from {names}.'


def not_measured(found: Attacks) -> Iterator[str]:
    yield from found.not_measured
    for why in dict.fromkeys(each.why for each in found.not_run):
        missed = [each for each in found.not_run if each.why == why]
        first, *others = (
            aim(name) + _place(dict.fromkeys(each.table for each in missed if each.name == name))
            for name in dict.fromkeys(each.name for each in missed)
        )
        yield f"{'; '.join([first, *(other[0].lower() + other[1:] for other in others)])}. {why}"


def places(found: Geography) -> Iterator[str]:
    if found.posterior:
        likeliest = ", ".join(f"{area} {percent(chance)}" for area, chance in list(found.posterior.items())[:3])
        yield f"From the public tables alone, a patient of the group {found.subgroup} lives in: {likeliest}."
    for when, located in (("original", found.before), ("release", found.after)):
        yield f"In the {when}, {_say_resemblance(located)} {_say_ranking(located)}".strip()


def _say_resemblance(located: Located) -> str:
    if (test := located.resemblance) is None:
        return "too few people show a public group to compare with the public shares."
    said = "differ from" if test.p < 0.05 else "are not shown to differ from"
    p = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.3f}"
    return f"the groups' shares {said} the public ones (chi-square {test.statistic:,.1f}, {test.degrees} degrees, {p})."


def _say_ranking(located: Located) -> str:
    if (first := located.ranked_first) is None:
        return (
            "With no true areas, the facilities' rankings are not scored."
            if located.facilities
            else "No facility can be ranked."
        )
    return (
        f"The true area ranks first for {percent(first.successes / first.targets)} of {first.targets:,} facilities, "
        f"and guessing the most populous is right for {percent(first.control_successes / first.targets)}: "
        f"{'a leak' if first.interval[0] else 'no leak found by this attack'}, "
        f"with an excess risk of {' to '.join(map(percent, first.interval))}."
    )
