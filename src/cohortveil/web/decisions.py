"""Each decision that the page can send, as a change to the open project."""

import datetime
from copy import deepcopy
from dataclasses import replace

from cohortveil.runtime import BadInput
from cohortveil.spec import FIRST, Input, validate
from cohortveil.web import editing
from cohortveil.web.bench import Bench
from cohortveil.web.controls import CONTROLS, control_at
from cohortveil.web.hierarchy_edits import edit_lines
from cohortveil.web.project import Json, Project


def decide(bench: Bench, name: str, asked: Json) -> Json:
    """Returns what the page must be told beside the new state. Raises `BadInput`, and then nothing has changed."""
    if name == "set":
        _set(bench, asked["keys"], asked["value"])
        return {}
    if name == "back":
        bench.go_back()
        return {}
    project = replace(bench.project, shelf=deepcopy(bench.project.shelf))
    spec, shelf, told = project.spec, project.shelf, {}
    match name:
        case "role":
            table, names = asked.get("table", FIRST), asked["columns"]
            spec = editing.with_role(spec, names, asked["role"], shelf, table)
            project = replace(project, undecided=project.undecided - {(table, name) for name in names})
        case "dates":
            spec = editing.with_dates(spec, asked["action"], project.plans, shelf)
        case "method":
            spec, told["dropped"] = editing.with_method(spec, asked["name"], shelf)
        case "context":
            spec = editing.with_context(spec, asked["setting"], shelf)
        case "outcome":
            spec = editing.with_outcome(spec, asked["target"], shelf)
        case "edit":
            edit_lines(shelf, bench.kept["hierarchy"].result, asked)
        case "new-series":
            project = replace(project, after=None)
        case "pick":
            return {"dropped": _pick(bench, project, asked["name"])}
        case _:
            raise KeyError(name)
    bench.change(replace(project, spec=spec))
    return told


def _set(bench: Bench, keys: list[str], value: object) -> None:
    """A value that is refused gets its control's own words."""
    control = control_at(keys)
    try:
        if (
            control
            and control.kind == "date"
            and value
            and datetime.date.fromisoformat(str(value)) < datetime.date.today()
        ):
            raise ValueError
        if keys == ["privacy", "k"] and value in (None, 1):
            raise ValueError
        if keys[0] in bench.forms and keys[1] in CONTROLS[keys[0]]:
            form = {key: each for key, each in (bench.forms[keys[0]] | {keys[1]: value}).items() if each is not None}
            validate(Input, form if keys[0] == "input" else {}, "the settings")
            bench.forms[keys[0]] = form
            return
        project = replace(bench.project, spec=editing.with_values(bench.project.spec, [(keys, value)]))
    except (BadInput, ValueError):
        if control is None:
            raise
        raise BadInput(control.need or "That cannot be used here.") from None
    if (keys[-1], value) == ("type", "date") and (action := project.shown["dates"]):
        project = replace(project, spec=editing.with_dates(project.spec, action, project.plans, project.shelf))
    bench.change(project)


def _pick(bench: Bench, project: Project, name: str) -> list[str]:
    """Returns the rules that had to go. The comparison stays up to date: its figures are of the candidates' specs."""
    kept, outdated = bench.kept["compare"], bench.is_outdated("compare")
    choice = {each["name"]: each["choice"] for each in kept.result["candidates"]}[name]
    spec, dropped = editing.with_method(editing.with_grid(project.spec), choice["method"]["name"], project.shelf)
    keys = ("k", "epsilon", "knows") if spec.has_facts else ("k", "epsilon")
    numbers = [(("privacy", key), choice["privacy"].get(key)) for key in keys]
    bench.change(replace(project, spec=editing.with_values(spec, [*numbers, (("method",), choice["method"])])))
    kept.stamp = kept.stamp if outdated else bench.project.stamp("compare")
    return dropped
