"""The work behind each button. It runs in the table's folder, so messages name files as the command line would."""

import csv
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cohortveil
from cohortveil.attacks import findings
from cohortveil.comparison.frontier import find_frontier, on_one_scale
from cohortveil.comparison.grid import list_settings
from cohortveil.consent.fhir.files import SUFFIXES
from cohortveil.consent.model import ConsentFile
from cohortveil.jobs import demo
from cohortveil.jobs.consent import write_example
from cohortveil.methods import guarantee_given
from cohortveil.releases.damage import say_vanished
from cohortveil.releases.results import Summary
from cohortveil.report.comparison_masked import say_at_risk
from cohortveil.report.sentences import say_left_out, say_population
from cohortveil.runtime import BadInput, Record
from cohortveil.screening.globs import find_identifiers_kept_by_glob
from cohortveil.sources.text import Text
from cohortveil.spec.spec import Spec
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.web.curve import list_curve
from cohortveil.web.editing import with_role, with_values
from cohortveil.web.hierarchy_lines import list_hierarchy
from cohortveil.web.names import OUT, PATIENT_PAGE, SPEC, list_companions, plain
from cohortveil.web.preview import Previews, without_rule

Json = dict[str, Any]

_EXAMPLE = "synthetic-cohort.csv"
_NAMED_COLUMNS = 5
_previews: dict[tuple[Path, str], Previews] = {}


class Order(Record):
    table: str
    scratch: str
    """An empty folder for what the task writes."""
    release: str
    asked: Json
    """What the page sent. `files` are the names of those that it uploaded."""

    @property
    def out(self) -> Path:
        return Path(self.scratch, OUT)


def _open(order: Order) -> Json:
    (name,) = order.asked["files"]
    proposal = cohortveil.init(name, input=order.asked.get("input"))
    undecided = [column.name for column in proposal.columns if column.undecided]
    return {
        "table": proposal.to_dict() | {"name": name, "synthetic": False},
        "spec": proposal.toml,
        "undecided": undecided,
    }


def _example(order: Order) -> Json:
    demo.make_visits().write_csv(_EXAMPLE)
    found = _open(replace(order, asked={"files": [_EXAMPLE]}))
    spec = Spec.from_dict(tomllib.loads(found["spec"]) | {key: demo.SPEC[key] for key in ("task", "release")})
    return found | {"table": found["table"] | {"synthetic": True}, "spec": spec.to_toml()}


def _load(order: Order) -> Json:
    if order.asked.get("spec") not in order.asked["files"]:
        raise BadInput("None of these files is a spec.", remedy="Choose a .toml file. If it is in a zip, unpack that.")
    spec = Spec.load(order.asked["spec"])
    list_companions(spec)
    table = cohortveil.read(order.table, spec)
    # The spec may read another sheet, or spell the names otherwise, so the columns are looked at again.
    proposal = cohortveil.init(Text(table.cells, replace(table.origin, path=None)))
    # A pattern such as keep = ["*"] is nobody's decision on a doubtful column.
    by_pattern = {*table.kept_by_glob, *table.others_by_glob}
    refused = find_identifiers_kept_by_glob(table, by_pattern)
    doubtful = [c.name for c in proposal.columns if c.role in ("identifier", "person") or c.name in refused]
    seen_to = {name for name, column in spec.columns.items() if column.action or column.contains}
    undecided = [name for name in doubtful if name in by_pattern - seen_to]
    return {
        "table": proposal.to_dict() | {"name": order.table, "notes": table.notes},
        "spec": with_role(spec, undecided, "identifier").to_toml(),
        "undecided": undecided,
    }


def _save_hierarchy(order: Order) -> Json:
    column, name = order.asked["column"], f"hierarchy-{Path.cwd().name}.csv"
    if "lines" in order.asked:
        with Path(name).open("x", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL).writerows(order.asked["lines"])
    else:
        (name,) = order.asked["files"]
    changes = [(("columns", column, "hierarchy"), name), (("columns", column, "widths"), None)]
    spec = with_values(Spec.load(SPEC), changes)
    return {"spec": spec.to_toml(), "hierarchy": list_hierarchy(order.table, spec, column).to_dict()}


def _hierarchy(order: Order) -> Json:
    return list_hierarchy(order.table, Spec.load(SPEC), order.asked["column"]).to_dict()


def _assess(order: Order) -> Json:
    found = cohortveil.assess(order.table, SPEC)
    telling = sorted(found.exposed_by, key=lambda name: -found.exposed_by[name])[:_NAMED_COLUMNS]
    return found.to_dict() | {
        "subgroups": [group.to_dict() for group in found.subgroups if group.people >= SMALL_GROUP],
        "curve": list_curve(found),
        "telling": [name for name in telling if found.exposed_by[name]],
        "population": [line for line in say_population(found.population) if line] if found.population else [],
    }


def _preview(order: Order) -> Json:
    spec = Spec.load(SPEC)
    key = Path.cwd(), without_rule(spec).to_toml()
    if key not in _previews:
        _previews.clear()
        _previews[key] = Previews(order.table, spec)
    found = _previews[key].of(spec, bool(order.asked.get("whole")))
    return found.to_dict() | {"summary": _show(found.summary)}


def _show(summary: Summary) -> Json:
    """With what the page needs to know of the guarantee."""
    guarantee = guarantee_given(summary.method, summary.guarantee)
    return summary.to_dict() | {
        "headline": guarantee.headline,
        "formal": guarantee.formal,
        "grouped": guarantee.forms_classes,
        "curve": list_curve(summary.before, summary.after) if guarantee.counts_apply else [],
    }


def _compare(order: Order) -> Json:
    spec = Spec.load(SPEC)
    found = cohortveil.compare(order.table, spec, order.out)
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
    plain_values = found.to_dict()
    keys = ("recommended", "reason", "findings", "failed", "design", "notes", "k", "knows")
    return {key: plain_values[key] for key in keys} | {"candidates": candidates}


def _release(order: Order) -> Json:
    release = cohortveil.release(order.table, SPEC, order.out)
    checked = cohortveil.verify(order.out)
    if not checked.holds:
        raise cohortveil.RuleNotMet(f"This release does not verify. {' '.join(checked.problems)}")
    return _show(release.summary) | {
        "vanished": [*say_vanished(release.summary.columns)],
        "left_out": [*say_left_out(release.summary)],
    }


def _attack(order: Order) -> Json:
    found = cohortveil.attack(Path(order.release, OUT), order.table)
    return {
        "headline": findings.headline(found),
        "leaks": findings.any_leak(found),
        "attacks": [
            {
                "leaks": each.leaks,
                "rerun": each.rerun,
                "aim": findings.title(each),
                "verdict": findings.verdict(each),
                "finding": findings.finding(each),
            }
            for each in findings.leaks_first(found)
        ],
        "columns": [*findings.columns(found)],
        "not_measured": [*findings.not_measured(found)],
        "notes": found.notes,
    }


def _consent(order: Order) -> Json:
    example = "file" not in order.asked
    file = write_example(Path()) if example else Path(plain(order.asked["file"]))
    if file.suffix.lower() not in SUFFIXES and (extension := ConsentFile.load(file).extension):
        plain(extension.cohort, f"{file}, extension.cohort")
        plain(extension.incidence, f"{file}, extension.incidence")
    found = cohortveil.score_consent(file)
    if found.cpiq:
        cohortveil.score_consent(file, page=order.out / PATIENT_PAGE)
    return found.to_dict() | {"name": file.name, "synthetic": example}


TASKS: dict[str, Callable[[Order], Json]] = {
    "open": _open,
    "example": _example,
    "load": _load,
    "save-hierarchy": _save_hierarchy,
    "hierarchy": _hierarchy,
    "assess": _assess,
    "preview": _preview,
    "compare": _compare,
    "release": _release,
    "attack": _attack,
    "consent": _consent,
}
