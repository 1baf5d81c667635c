"""The library's sentences for someone who has never seen a spec: each setting goes by the label of its control."""

import re
from collections.abc import Iterable

from cohortveil.runtime import CohortveilError
from cohortveil.web.controls import CONTROLS, ROLES, SECTIONS, control_at

_SYMBOLS = ("k", "l", "t", "knows")
"""The page shows these as they are, as in k = 11."""
_BY_KEY = {key: control for own in reversed(CONTROLS.values()) for key, control in own.items() if key not in _SYMBOLS}
_ACTIONS = {
    "days": "“Dates: As days”",
    "shift": "“Dates: Shifted”",
    "pseudonymize": "“Give each patient a pseudonym”",
    "code": "the role “Key”",
}
_SETTING = r"""\b(?P<key>[a-z][a-z_.]*) = (?P<value>"[^"]*"|\[[^]]*]|true|false|\d+(?:\.\d+)?)"""
_PIECES = re.compile(
    rf"""{_SETTING}|"[^"\n]*"|(?:\b[Uu]nder )?\[(?P<section>[a-z]+)[a-z_.]*]"""
    r"|\b(?P<name>[a-z]+(?:_[a-z]+)+)\b(?![./]\w)"
    r"|(?:(?<=under )|(?<=move it to )|(?<=column to ))(?P<role>identifier|quasi|facts|sensitive|keep)\b(?!-)"
)
_COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]|[{}]|TOML|straight quotes")
_SENTENCES = re.compile(r"(?<=[.?])(?= [A-Z])|(?=\n)")


def reword(text: str) -> str:
    """A sentence about the command line is dropped, unless it is the first. Names in quotes are left alone."""
    text = re.sub(r"\.\./\d+/out\S*\w", "the release", text).replace("--after", "an earlier release")
    text = re.sub(r"the spec, [^:]+(?=:)", lambda where: _say_where(where[0]), text)
    text = re.sub(r"(?<=under )(missing|order|values|bounds)\b", lambda key: f"“{_BY_KEY[key[0]].label}”", text)
    first, *others = _SENTENCES.split(_PIECES.sub(_name, text))
    kept = (each for each in others if not _COMMAND_LINE.search(re.sub(r'"[^"]*"', "", each)))
    return re.sub(r"\b([Tt]he|[Tt]his) spec\b", r"\1 setup", "".join([first, *kept]))


def reword_all(texts: Iterable[str]) -> list[str]:
    return [reword(text) for text in texts]


def say(error: CohortveilError) -> str:
    problem = re.sub(r"not valid TOML.*", "cannot be read as a saved spec.", error.problem)
    return reword(str(CohortveilError(problem, where=_say_where(error.where), remedy=error.remedy)))


def _say_where(where: str) -> str:
    place, _, path = where.partition(", ")
    if place not in ("the spec", "the settings"):
        return where
    keys = path.split(".")
    names = [f'{word} "{keys[at + 1]}"' for at, key in enumerate(keys[:-1]) if (word := _NAMED.get(key))]
    control = control_at(keys)
    said = ", ".join([*names, f"“{control.label}”"] if control else names or [_PARTS.get(keys[0], "your choices")])
    return said[0].upper() + said[1:]


_NAMED = {"tables": "table", "columns": "column"}
_PARTS = {
    "roles": "the roles",
    "privacy": "the rule",
    "method": "the method",
    "task": "the outcome",
    "time": "the dates",
}


def _name(found: re.Match[str]) -> str:
    key, value = found["key"] or found["name"], (found["value"] or "").strip('"')
    if section := found["section"]:
        under = found[0].partition("[")[0]
        if section in SECTIONS:
            return f"{under}“{SECTIONS[section]}”"
        return (under and f"{under}the ") + _PARTS.get(section, section).removeprefix("the ")
    if role := found["role"]:
        return f"“{ROLES[role][0]}”"
    if not key or key in _SYMBOLS:
        return found[0]
    if key == "action":
        return _ACTIONS.get(value, f"“{value}”")
    if key == "person":
        return f"the role “{ROLES[key][0]}”"
    if (control := _BY_KEY.get(key)) is None:
        return f"“{re.sub('[_.]', ' ', key)}: {value}”" if value else found[0]
    options = {str(option).lower(): label for option, label in control.options}
    shown = "" if control.kind == "flag" or value[:1] in "[." else f": {options.get(value, value)}"
    return f"“{control.label}{shown}”"
