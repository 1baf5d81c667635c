"""Turns a FHIR resource in XML into what its JSON would be, for the elements that a Consent and a Bundle have."""

from typing import Any
from xml.etree import ElementTree

_FHIR = "{http://hl7.org/fhir}"
_LISTS = {"category", "coding", "contained", "entry", "extension", "link", "policy", "tag", "verification"}
_LISTS_IN_PROVISION = {"action", "actor", "class", "code", "provision", "purpose"}


def parse_xml(text: str) -> dict[str, Any]:
    """Raises `ValueError`."""
    if "<!DOCTYPE" in text:  # FHIR forbids it, and entities can fill the memory.
        raise ValueError
    try:
        return _convert_resource(ElementTree.fromstring(text))
    except ElementTree.ParseError:
        raise ValueError from None


def _convert_resource(element: ElementTree.Element) -> dict[str, Any]:
    if not element.tag.startswith(_FHIR):
        raise ValueError
    return _convert(element) | {"resourceType": element.tag.removeprefix(_FHIR)}


def _convert(element: ElementTree.Element) -> dict[str, Any]:
    """Whatever is out of place is kept under a name or in a shape that the reader refuses."""
    found: dict[str, list[Any]] = {name: [value] for name, value in element.items() if not name.startswith("{")}
    for child in element:
        name = child.tag.removeprefix(_FHIR)
        if name in ("resource", "contained") and len(child) == 1:
            value: Any = _convert_resource(child[0])
        elif (value := child.get("value")) is None:
            value = _convert(child)
        elif len(child):
            found[f"_{name}"] = [_convert(child)]
        found.setdefault(name, []).append(value == "true" if name == "verified" else value)
    if (element.text or "").strip():
        found["#text"] = [element.text]
    lists = _LISTS | _LISTS_IN_PROVISION if element.tag == f"{_FHIR}provision" else _LISTS
    return {name: values if name in lists or len(values) > 1 else values[0] for name, values in found.items()}
