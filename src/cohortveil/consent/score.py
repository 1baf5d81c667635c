"""CPIQ: Appenzeller, "Using Maximum Entropy to Extend a Consent Privacy Impact Quantification", section 3.4."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

from cohortveil.consent.model import Anonymity, Assumptions, Policy, Preferences, Study
from cohortveil.consent.results import Change, Score, Term

LARGEST = 100


@dataclass(frozen=True)
class Case:
    study: Study
    preferences: Preferences
    assumptions: Assumptions
    resources: int | None
    """None where a permit sets no limit."""
    exposure: float | None = None
    """From the maximum-entropy extension, in place of |R| / l."""

    @property
    def leak_probability(self) -> float:
        return getattr(self.assumptions.leak_probability, self.study.security)

    @property
    def publication_factor(self) -> float:
        return self.assumptions.publication_factor * self.study.publishes

    def exposure_under(self, anonymity: Anonymity) -> float:
        if self.exposure is not None:
            return self.exposure
        return 1.0 if self.resources is None else min(1.0, self.resources / anonymity.l)


def shared_resources(policies: tuple[Policy, ...], within: tuple[str, ...] | None = None) -> set[str] | None:
    """What any permit names, or None if one covers everything. No deny is subtracted, as it may not last."""
    found: set[str] = set()
    for policy in policies:
        named = policy.resources or within
        inner = named if policy.decision == "permit" else shared_resources(policy.exception, named)
        if inner is None:
            return None
        found.update(inner)
    return found


def figures(case: Case) -> Score:
    ratings = [rating for _, rating in case.preferences]
    acceptance = sum(each.rating * each.weight for each in ratings) / sum(each.weight for each in ratings)
    stored, published = case.exposure_under(case.study.stored), case.exposure_under(case.study.published)
    leak, publication = case.leak_probability * stored, case.publication_factor * published
    jurisdiction = 0.0 if case.study.gdpr_like else case.assumptions.jurisdiction_factor
    total = 1 - (1 - leak) * (1 - publication) * (1 - jurisdiction)
    s = case.assumptions.s
    score = acceptance * LARGEST / 2 * (1 - 1 / s) + (1 - total) * LARGEST / 2 * (1 + 1 / s)
    return Score(score, acceptance, stored, published, leak, publication, jurisdiction, total)


def explain(case: Case) -> Score:
    found = figures(case)
    others = (Change(words, figures(other).score) for words, other in _alternatives(case))
    better = sorted((other for other in others if other.score > found.score + 1e-9), key=lambda other: -other.score)
    return replace(found, terms=_terms(case, found), drivers=tuple(_drivers(case, found)), changes=tuple(better))


def _terms(case: Case, found: Score) -> tuple[Term, ...]:
    study, assumed = case.study, case.assumptions
    if case.exposure is None:
        inputs = [
            Term("|R|", "Resources shared", case.resources, "given"),
            Term("l stored", "Different values that each hides among, in the study's store", study.stored.l, "given"),
            Term("l published", "The same, in what the study publishes", study.published.l, "given"),
        ]
    else:
        inputs = [
            Term("tolerance", "The multiple of the uniform risk that counts as certain", assumed.tolerance, "paper")
        ]
    exposure = "paper" if case.exposure is None else "ours"
    return (
        Term("AF", "Acceptance: the weighted mean of six ratings", found.acceptance, "ours"),
        *inputs,
        Term("SAEP stored", "Exposure of a sensitive value in the stored data", found.stored_exposure, exposure),
        Term("SAEP published", "Exposure in the published data", found.published_exposure, exposure),
        Term("DLP", f"Chance of a leak, at {study.security} security", case.leak_probability, "ours"),
        Term("PF", "Chance that data is published", case.publication_factor, "ours"),
        Term("RPD", "Risk from a leak", found.leak_risk, "paper"),
        Term("RPP", "Risk from publication", found.publication_risk, "paper"),
        Term("GNF", "Risk from a site without a law like the GDPR", found.jurisdiction_risk, "ours"),
        Term("TRRP", "Total risk", found.total_risk, "paper"),
        Term("s", "Balance of risk and acceptance; at 1, only risk counts", assumed.s, "ours"),
        Term("L", "The highest score", LARGEST, "paper"),
        Term("CPIQ", "The score", found.score, "paper"),
    )


def _drivers(case: Case, found: Score) -> Iterator[str]:
    risk_points = LARGEST / 2 * (1 + 1 / case.assumptions.s)
    to_risk, to_ratings = found.total_risk * risk_points, (1 - found.acceptance) * (LARGEST - risk_points)
    yield f"Risk takes {to_risk:.0f} points off the score, and ratings below the best take {to_ratings:.0f}."
    risks = {
        "a site of the study that has no law like the GDPR": found.jurisdiction_risk,
        "the data that the study publishes": found.publication_risk,
        "a possible leak of the data that the study stores": found.leak_risk,
    }
    if found.total_risk:
        yield f"The largest risk comes from {max(risks, key=risks.__getitem__)}."
    if case.exposure is None and case.resources is None:
        yield "The consent sets no limit on what is shared, so whoever sees the data is taken to learn a value."
    elif case.exposure is None and found.stored_exposure == 1:
        yield "No fewer resources are shared than there are values to hide among, so grouping earns no credit."
    name, worst = max(case.preferences, key=lambda pair: (1 - pair[1].rating) * pair[1].weight)
    if to_ratings:
        yield f"The rating that costs most is {name.replace('_', ' ')}, at {worst.rating:g} out of 1."


def _alternatives(case: Case) -> Iterator[tuple[str, Case]]:
    def if_study(**change: object) -> Case:
        return replace(case, study=case.study.model_copy(update=change))

    yield "Every site of the study is under a law like the GDPR", if_study(gdpr_like=True)
    yield "The study publishes no data", if_study(publishes=False)
    yield "The study's security is high", if_study(security="high")
    if case.resources is None or case.resources > 1:
        yield "Only one resource is shared", replace(case, resources=1)
    if case.resources is None:
        return
    for name in ("stored", "published"):
        l = ceil(2 * max(getattr(case.study, name).l, case.resources))
        yield f"The {name} data hides each value among {l:,}", if_study(**{name: Anonymity.model_construct(l=l)})
