"""FHIR R4 Consent resources, from files to policies."""

from cohortveil.consent.fhir.elements import Json, Unsupported
from cohortveil.consent.fhir.files import SUFFIXES, consents_in, person_of, version_of
from cohortveil.consent.fhir.resource import policies_of, refusal_of

__all__ = ["SUFFIXES", "Json", "Unsupported", "consents_in", "person_of", "policies_of", "refusal_of", "version_of"]
