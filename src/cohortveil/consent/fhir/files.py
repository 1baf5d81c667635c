"""Finds the Consent resources in a file, and whose each is. What may hide a refusal stops the reading."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cohortveil.consent.fhir.elements import Json, list_children
from cohortveil.consent.fhir.from_xml import parse_xml
from cohortveil.runtime import BadInput
from cohortveil.spec.consent import REFERENCE
from cohortveil.storage.files import read_utf8

SUFFIXES = (".json", ".ndjson", ".xml")


def consents_in(path: Path) -> Iterator[tuple[str, Json]]:
    """Each Consent of a resource, a Bundle or lines of them, with its place. Other resources are passed over."""
    text, suffix = read_utf8(path), path.suffix.lower()
    for number, line in enumerate(text.split("\n"), start=1) if suffix == ".ndjson" else [(0, text)]:
        where = f"{path}, line {number}" if number else str(path)
        try:
            if suffix == ".xml":
                yield from _unpack(parse_xml(line), where)
            elif line.strip() or not number:
                yield from _unpack(json.loads(line, object_pairs_hook=_without_repeats), where)
        except (ValueError, RecursionError):
            problem = "not FHIR's XML." if suffix == ".xml" else "not valid JSON, or a key is repeated."
            raise BadInput(problem, where=where, remedy="Export it again.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found


def _unpack(resource: Any, where: str) -> Iterator[tuple[str, Json]]:
    kind = resource.get("resourceType") if isinstance(resource, dict) else None
    if not isinstance(kind, str) or not isinstance(resource.get("entry", []), list):
        raise BadInput("not a FHIR resource.", where=where, remedy="Give Consent resources or Bundles of them.")
    if kind.strip().lower() == "consent":
        yield where, resource
    elif resource.keys() & {"provision", "policyRule"} or resource.keys() >= {"scope", "patient"}:
        raise BadInput("has a Consent's elements and another resourceType.", where=where, remedy="Correct it.")
    entries = resource.get("entry", []) if kind == "Bundle" else []
    if kind == "Bundle":
        _require_whole(resource, where)
        inner = [entry.get("resource") if isinstance(entry, dict) else entry for entry in entries]
    else:
        inner = list(_find_resources(resource.values()))
    patients = _find_patients(entries)
    for number, held in enumerate(inner, start=1):
        for place, consent in _unpack(held, f"{where}, entry {number}"):
            if is_labelled(resource):
                raise BadInput(
                    "meta.security is not supported, and may restrict the resources within.",
                    where=where,
                    remedy="If the labels allow this use, export the Consent resources by themselves.",
                )
            patient = consent.get("patient")
            if isinstance(patient, dict) and (target := patients.get(str(patient.get("reference")))):
                patient["reference"] = target
            yield place, consent


def _find_resources(elements: Iterable[Any]) -> Iterator[Json]:
    for element in elements:
        if isinstance(element, dict) and "resourceType" in element:
            yield element
        else:
            yield from _find_resources(list_children(element))


def _find_patients(entries: list[Any]) -> dict[str, str]:
    """Within a Bundle, a patient may be referred to by her entry's address, which need not hold her id."""
    return {
        str(entry["fullUrl"]): f"Patient/{held['id']}"
        for entry in entries
        if isinstance(entry, dict) and "fullUrl" in entry and isinstance(held := entry.get("resource"), dict)
        if held.get("resourceType") == "Patient" and "id" in held
    }


def _require_whole(bundle: Json, where: str) -> None:
    links, total = json.dumps(bundle.get("link")), str(bundle.get("total"))
    cut = total.isdecimal() and int(total) > len(bundle.get("entry", []))
    if cut or '"relation": "next"' in links or '"relation": "prev' in links:
        raise BadInput("is one page of a longer Bundle.", where=where, remedy="Export the whole of it as one Bundle.")


def is_labelled(resource: Json) -> bool:
    return isinstance(meta := resource.get("meta"), dict) and "security" in meta


def version_of(resource: Json) -> tuple[str, int] | None:
    """Its id and its version's number, where a server has given both."""
    version = str(meta.get("versionId")) if isinstance(meta := resource.get("meta"), dict) else ""
    return (str(resource["id"]), int(version)) if "id" in resource and re.fullmatch(r"[0-9]{1,30}", version) else None


def person_of(resource: Json, where: str, by: str = "reference") -> str:
    patient = resource.get("patient")
    found = patient.get(by) if isinstance(patient, dict) else None
    if by == "identifier":
        found = found.get("value") if isinstance(found, dict) else None
    elif isinstance(found, str) and found.startswith("urn:uuid:"):
        found = found.removeprefix("urn:uuid:")
    else:
        match = REFERENCE.fullmatch(found.strip()) if isinstance(found, str) else None
        found = match[2] if match and match[1] == "Patient" else None
    if not isinstance(found, str) or not found.strip():
        raise BadInput(
            f"Consent.patient.{by} names no patient.",
            where=where,
            remedy='Correct it. If patients are named by identifier, set fhir_id = "identifier" under [consent].',
        )
    return found
