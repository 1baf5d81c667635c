"""The work behind each button."""

import datetime
from collections.abc import Callable
from pathlib import Path

import cohortveil
from cohortveil.attacks import findings
from cohortveil.attacks.results import Attack
from cohortveil.comparison.frontier import find_frontier, on_one_scale
from cohortveil.comparison.giveaways import find_giveaways
from cohortveil.comparison.grid import list_settings
from cohortveil.comparison.study import design_study
from cohortveil.consent.fhir.files import SUFFIXES
from cohortveil.consent.model import ConsentFile
from cohortveil.jobs.consent import write_example
from cohortveil.jobs.release import draft_in_memory
from cohortveil.jobs.sign import read_flags
from cohortveil.reading.cohort import open_source, read_cohort
from cohortveil.releases.summarize import summarize
from cohortveil.report.comparison_masked import say_at_risk
from cohortveil.runtime import BadInput, announce
from cohortveil.spec import Plan
from cohortveil.web import opening
from cohortveil.web.editing import with_grid, with_values
from cohortveil.web.figures import list_losses, show_assessment, show_summary
from cohortveil.web.hierarchy_lines import save_hierarchy, show_hierarchy
from cohortveil.web.messages import reword, reword_all
from cohortveil.web.names import PATIENT_PAGE, plain
from cohortveil.web.orders import Order
from cohortveil.web.project import Json


def _assess(order: Order) -> Json:
    return show_assessment(cohortveil.assess(order.data, order.spec))


def _preview(order: Order) -> Json:
    """The losses are told first: checking the crowds takes as long again."""
    announce("Reading the data")
    draft = draft_in_memory(order.data, order.spec, order.after)[0]
    order.tell({"columns": list(list_losses(draft))})
    return show_summary(summarize(draft)[0])


def _predictors(order: Order) -> Json:
    """Those that are left out are judged too, so that the warning does not come and go."""
    announce("Looking at each predictor")
    plan = Plan.of(with_values(order.spec, [(("task", "exclude"), None), (("compare",), None)]))
    study = design_study(read_cohort(open_source(order.data, plan), plan)[0], thorough=False, seed=None)
    return {"names": study.features.names if study.features else [], "giveaways": find_giveaways(study)}


def _compare(order: Order) -> Json:
    spec = with_grid(order.spec)
    found = cohortveil.compare(order.data, spec, order.out)
    specs = {setting.name: setting.spec for setting in list_settings(spec, thorough=False)}
    best, design = find_frontier(found.candidates, found.knows), found.design
    candidates = [
        {
            "name": each.name,
            "risk": each.average_risk(found.knows) if on_one_scale(each) else None,
            "loss": each.cost,
            "at_risk": [say_at_risk(known, each) for known in each.with_facts[1:3]],
            "score": each.models[design.lead_model][design.measure] if design else None,
            "verdict": each.verdict,
            "meets_rule": each.meets_rule,
            "frontier": each.name in best,
            "choice": tried.model_dump(include={"privacy", "method"}, exclude_none=True)
            if tried.roles == spec.roles
            else None,
        }
        for each in found.candidates
        if (tried := specs.get(each.name))
    ]
    return {
        "recommended": found.recommended,
        "reason": reword(found.reason),
        "findings": reword_all(found.findings),
        "notes": reword_all([*(f"Could not try {each.name}: {each.reason}" for each in found.failed), *found.notes]),
        "measure": design and design.measure,
        "k": found.k,
        "knows": found.knows,
        "candidates": candidates,
    }


def _release(order: Order) -> Json:
    if (due := order.spec.release.review_by) and due < datetime.date.today():
        raise order.spec.refuse("release.review_by", "has passed.", "Enter a later date.")
    release = cohortveil.release(order.data, order.spec, order.out, after=order.after)
    checked = cohortveil.verify(order.out)
    if not checked.holds:
        raise cohortveil.RuleNotMet(f"This release does not verify. {' '.join(checked.problems)}")
    made = {"data": order.data, "method": release.method, "recipient": order.spec.release.recipient}
    return show_summary(release.summary) | made | {"flags": reword_all(read_flags(Path(order.out)))}


def _attack(order: Order) -> Json:
    def show(each: Attack) -> Json:
        shares = {"targets": each.targets, "worked": each.successes / each.targets, "interval": each.interval}
        control = each.control_successes / each.control_targets if each.control_targets else None
        said = {"aim": findings.title(each), "verdict": findings.verdict(each)}
        return shares | said | {"control": control, "leaks": each.leaks, "rerun": each.rerun}

    found = cohortveil.attack(folder := Path(order.release or ""), order.data)
    return {
        "headline": findings.headline(found),
        "leaks": findings.any_leak(found),
        "attacks": [show(each) for each in findings.leaks_first(found)],
        "columns": [*findings.columns(found)],
        "not_measured": reword_all(findings.not_measured(found)),
        "notes": reword_all(found.notes),
        "flags": reword_all(read_flags(folder)),
    }


def _sign(order: Order) -> Json:
    typed = order.asked["sign"]
    if not typed.get("by", "").strip():
        raise BadInput("Enter the name of the signer.")
    found = cohortveil.sign(
        order.release or "",
        by=typed["by"],
        role=typed.get("role"),
        note=typed.get("note"),
        review_by=typed.get("review_by") or order.asked["review_by"],
    )
    covering = [each for each in found.sign_offs if each.covers]
    return {"sign_offs": [each.to_dict() for each in covering], "flags": reword_all(covering[-1].flags or ())}


def _consent(order: Order) -> Json:
    example = "file" not in order.asked
    file = write_example(Path()) if example else Path(plain(order.asked["file"]))
    if file.suffix.lower() not in SUFFIXES and (extension := ConsentFile.load(file).extension):
        plain(extension.cohort, f"{file}, extension.cohort")
        plain(extension.incidence, f"{file}, extension.incidence")
    found = cohortveil.score_consent(file)
    if found.cpiq:
        cohortveil.score_consent(file, page=Path(order.out, PATIENT_PAGE))
    return found.to_dict() | {"name": file.name, "synthetic": example}


TASKS: dict[str, Callable[[Order], Json]] = {
    "open": opening.open_data,
    "example": opening.open_example,
    "load": opening.load_spec,
    "earlier": opening.open_earlier,
    "continue": opening.continue_series,
    "save-hierarchy": save_hierarchy,
    "hierarchy": show_hierarchy,
    "assess": _assess,
    "preview": _preview,
    "predictors": _predictors,
    "compare": _compare,
    "release": _release,
    "attack": _attack,
    "sign": _sign,
    "consent": _consent,
}
