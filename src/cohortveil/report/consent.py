"""A consent and its score in words, the patient's page, and the steward's chart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from cohortveil.consent.model import ConsentFile, Policy
from cohortveil.consent.results import Addition, Share
from cohortveil.consent.score import Case, explain, figures
from cohortveil.report.pages import fill

ABOUT_CARE = "This consent is about her care, so it neither permits nor refuses a release."
DECLARED = "What the study says of its security and of how it groups patients is taken on trust."
MEASURED = "The released file's grouping was measured. The study's security, and what it publishes, are taken on trust."
ASSUMED_RATINGS = "The ratings are those assumed for all patients of this study, not personal ones."
LIMITS = (
    "The score compares choices. Its chances rest on assumed figures, and are not a forecast.",
    "It is about guessing a sensitive value from a group, and takes the group's values to be equally likely. A common "
    "value is easier to guess, and someone who knows other details in the data may find the very record.",
)
EXTENSION_LIMITS = (
    "The extension measures how guessable one diagnosis is. A patient with a rare one scores as safe, though she is "
    "the easiest to single out: look at the size of her group.",
)


def policies(listed: Sequence[Policy], depth: int = 0) -> Iterator[str]:
    for policy in listed:
        verb = ("Permits", "but permits") if policy.decision == "permit" else ("Refuses", "but refuses")
        parts = {
            "of": ", ".join(policy.resources or ()),
            "by": ", ".join(policy.researchers or ()),
            "for": ", ".join(policy.purposes or ()),
            "under": ", ".join(policy.codes or ()),
            "limited to": ", ".join(policy.actions or ()) if policy.decision == "permit" else "",
            "from": policy.start,
            "until": policy.end,
        }
        conditions = "".join(f" {word} {what}" for word, what in parts.items() if what)
        yield f"{'  ' * depth}{verb[depth > 0]} {'the' if conditions else 'any'} reading{conditions}."
        yield from policies(policy.exception, depth + 1)


def render_patient_page(model: ConsentFile, case: Case, limits: Sequence[str]) -> str:
    """It is given nothing that was computed from other patients' rows but a release's l, so it can reveal nothing."""
    return fill(
        "patient.html",
        study=case.study,
        preferences=case.preferences,
        policies=list(policies(model.policy)),
        found=explain(case),
        worst=figures(replace(case, exposure=1.0)) if model.extension else None,
        limits=limits,
    )


def render_addition_page(added: Addition) -> str:
    """The groups have no names, so that the page names nobody's diagnosis."""
    import altair as alt

    from cohortveil.report.svg import svg

    def panel(title: str, shares: Sequence[Share]) -> alt.LayerChart | alt.FacetChart:
        ends = list(accumulate(share.people for share in shares))
        bars = [
            {"from": end - share.people, "to": end, "risk": share.each, "who": "Her group" if share.hers else "Others"}
            for share, end in zip(shares, ends, strict=True)
        ]
        colour = alt.Color("who:N", title=None, scale=alt.Scale(domain=["Others", "Her group", "Uniform"]))
        people = alt.X("from:Q", title="People, by risk", scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1))
        risk = alt.Y("risk:Q", title="Risk of each person", axis=alt.Axis(format="~%"))
        constrained = alt.Chart(alt.Data(values=bars)).mark_rect(stroke="white", strokeWidth=0.3)  # type: ignore[no-untyped-call]
        uniform = alt.Chart(alt.Data(values=[{"risk": 1 / ends[-1], "who": "Uniform"}]))  # type: ignore[no-untyped-call]
        return alt.layer(
            constrained.encode(people, alt.X2("to:Q"), risk, alt.Y2(datum=0), colour),
            uniform.mark_rule(strokeWidth=2, strokeDash=[6, 3]).encode(risk, colour),
        ).properties(title=title, width=360, height=240)

    chart = alt.hconcat(panel("Before", added.before), panel("After", added.after)).resolve_scale(y="shared")
    caption = "Bars are the risk under the constraints of public incidence. The line is the uniform risk, 1 in n."
    return fill("addition.html", added=added, chart=svg(chart, caption), limits=EXTENSION_LIMITS)
