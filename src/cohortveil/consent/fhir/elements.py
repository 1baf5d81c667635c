"""Reads the parts of a FHIR resource strictly."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

Json = dict[str, Any]

HL7 = "http://terminology.hl7.org/CodeSystem/"
_DEEPEST = 32


class Unsupported(Exception):
    """Its text is the element's path, which holds no value."""


def require_only(element: Any, known: Collection[str], path: str) -> None:
    if not isinstance(element, dict):
        raise Unsupported(path)
    for name in element:
        if name not in known:
            raise Unsupported(f"{path}.{name}" if re.fullmatch(r"_?[a-z][A-Za-z]{0,30}", name) else path)


def refuse_extensions(element: Any, path: str, depth: int = 0) -> None:
    if depth > _DEEPEST:
        raise Unsupported(path)
    for name in ("modifierExtension", "extension"):
        if isinstance(element, dict) and name in element:
            raise Unsupported(f"{path}.{name}")
    for inner in list_children(element):
        refuse_extensions(inner, path, depth + 1)


def read_items(element: Json, name: str, path: str) -> list[Json]:
    """FHIR has no empty list, and one could mean all or none."""
    items = element.get(name, [])
    if name in element and not (items and isinstance(items, list) and all(isinstance(i, dict) for i in items)):
        raise Unsupported(f"{path}.{name}")
    return items


def read_concept(
    concept: Any, known: Mapping[str, Collection[str]], path: str, named: Collection[str] = (), one: bool = False
) -> set[str]:
    """The concept's codes. Each must be known in its system, or `named` by the steward."""
    require_only(concept, {"coding", "text"}, path)
    codings = {(str(coding.get("system")), str(coding.get("code"))) for coding in read_items(concept, "coding", path)}
    strange = any(code not in known.get(system, ()) and code not in named for system, code in codings)
    if strange or not codings or (one and len(codings) > 1):
        raise Unsupported(path)
    return {code for _, code in codings}


def read_code(coding: Json, path: str) -> str:
    if not isinstance(coding.get("code"), str) or not coding["code"].strip():
        raise Unsupported(path)
    return coding["code"]


def list_children(element: Any) -> Iterable[Any]:
    return element.values() if isinstance(element, dict) else element if isinstance(element, list) else ()


def walk(element: Any) -> Iterator[Json]:
    """Every element at any depth, in no order."""
    waiting = [element]
    while waiting:
        if isinstance(element := waiting.pop(), dict):
            yield element
        waiting += list_children(element)


def find_codes(element: Any) -> set[str]:
    return {inner["code"] for inner in walk(element) if isinstance(inner.get("code"), str)}
