"""The OMOP Common Data Model, versions 5.3 and 5.4."""

from collections.abc import Mapping, Sequence

from cohortveil.standards.fields import GIVES_WAY, STAYS, Field, Recognized, emptied

ANCESTORS = "concept_ancestor"

# Each clinical table's fields beside its own id and the person's: the concept that it is about, its other concepts,
# its dates (with ! if they may not be blank), its numbers, and what is emptied.
_TABLES: dict[str, tuple[str, str, str, str, str]] = {
    "observation_period": ("", "period_type", "observation_period_start! observation_period_end!", "", ""),
    "visit_occurrence": (
        "visit",
        "visit_type admitted_from admitting_source discharged_to discharge_to",
        "visit_start! visit_end!",
        "",
        "preceding_visit_occurrence_id",
    ),
    "visit_detail": (
        "visit_detail",
        "visit_detail_type admitted_from admitting_source discharged_to discharge_to",
        "visit_detail_start! visit_detail_end!",
        "",
        "preceding_visit_detail_id parent_visit_detail_id visit_detail_parent_id",
    ),
    "condition_occurrence": (
        "condition",
        "condition_type condition_status",
        "condition_start! condition_end",
        "",
        "stop_reason",
    ),
    "drug_exposure": (
        "drug",
        "drug_type route",
        "drug_exposure_start! drug_exposure_end!",
        "refills quantity days_supply",
        "verbatim_end_date stop_reason sig lot_number",
    ),
    "procedure_occurrence": ("procedure", "procedure_type modifier", "procedure! procedure_end", "quantity", ""),
    "device_exposure": (
        "device",
        "device_type unit",
        "device_exposure_start! device_exposure_end",
        "quantity",
        "unique_device_id production_id",
    ),
    "measurement": (
        "measurement",
        "measurement_type operator value_as unit",
        "measurement!",
        "value_as_number",
        "measurement_time range_low range_high measurement_event_id meas_event_field_concept_id",
    ),
    "observation": (
        "observation",
        "observation_type value_as qualifier unit",
        "observation!",
        "value_as_number",
        "value_as_string observation_event_id obs_event_field_concept_id",
    ),
    "death": ("cause", "death_type", "death!", "", ""),
    "specimen": (
        "specimen",
        "specimen_type unit anatomic_site disease_status",
        "specimen!",
        "quantity",
        "specimen_source_id",
    ),
    "payer_plan_period": (
        "",
        "payer plan sponsor stop_reason",
        "payer_plan_period_start! payer_plan_period_end!",
        "",
        "",
    ),
    "episode": (
        "episode_object",
        "episode episode_type",
        "episode_start! episode_end",
        "",
        "episode_parent_id episode_number",
    ),
}
_OF_THE_CONCEPT = ("value_as_number", "value_as_concept_id", "unit_concept_id", "operator_concept_id", "quantity")
_WEIGHTS = {"condition": 3.0, "drug": 2.0, "procedure": 2.0}
_LEFT_OUT = {
    "It holds free text.": "note note_nlp",
    "It repeats events, and the researcher can work it out from the release.": "drug_era dose_era condition_era",
    "It ties rows together, or to people and places, in ways that the promise does not cover.": "cost episode_event "
    "fact_relationship cohort cohort_attribute location care_site provider",
    "It is not about the patients. Vocabularies can be had from their publishers.": "cdm_source metadata concept "
    "vocabulary domain concept_class concept_relationship relationship concept_synonym concept_ancestor "
    "source_to_concept_map drug_strength cohort_definition attribute_definition",
}
_ANY_NUMBER = (-1e18, 1e18)


def recognize_omop(headers: Mapping[str, Sequence[str]]) -> Recognized | None:
    """`headers` are those of the tables that have rows."""
    names = {name.lower(): name for name in headers}
    if not {"person_id", "gender_concept_id", "year_of_birth"} <= {
        c.lower() for c in headers.get(names.get("person", ""), ())
    }:
        return None
    tables = {}
    for table in (table for table in ("person", *_TABLES) if table in names):
        fields = _list_person() if table == "person" else _list_fields(table, ANCESTORS in names)
        spelt = {column.lower(): column for column in headers[names[table]]}
        found = {name: own for column, name in spelt.items() if (own := fields.get(column) or _find_by_name(column))}
        tables[names[table]] = {name: _with_names(own, spelt) for name, own in found.items()}
    left_out = {names[table]: why for why, listed in _LEFT_OUT.items() for table in listed.split() if table in names}
    return Recognized("OMOP", names["person"], tables, left_out, {})


def _with_names(field: Field, spelt: Mapping[str, str]) -> Field:
    other = field.settings.get("goes_with", "")
    settings = {key: value for key, value in field.settings.items() if key != "goes_with"}
    return field._replace(settings=settings | ({"goes_with": spelt[other]} if other in spelt else {}))


def _number(key: str) -> dict[str, str]:
    return {"action": "pseudonymize", "type": "number", "key": key}


def _list_person() -> dict[str, Field]:
    trait = {"type": "category", "withheld": "0"}
    return {
        "person_id": Field("person", "The patient.", _number("person")),
        "year_of_birth": Field(
            "quasi", "Others could know it.", {"type": "number", "bounds": (1800, 2300), **GIVES_WAY}
        ),
        "gender_concept_id": Field("quasi", "Others could know it.", trait | STAYS),
        **{
            f"{name}_concept_id": Field("quasi", "Others could know it.", trait | GIVES_WAY)
            for name in ("race", "ethnicity")
        },
        **dict.fromkeys(("month_of_birth", "day_of_birth", "birth_datetime"), emptied("A part of the birthday.")),
    }


def _list_fields(table: str, has_ancestors: bool) -> dict[str, Field]:
    main, concepts, dates, numbers, gone = (part.split() for part in _TABLES[table])
    concept, lead = {"type": "category", "withheld": "0"}, f"{main[0]}_concept_id" if main else None
    found = {
        "person_id": Field("person", "The patient.", _number("person")),
        "visit_occurrence_id": Field("identifier", "Joins the visit.", _number("visit_occurrence")),
        "visit_detail_id": emptied("Rows are joined by their visit."),
        f"{table}_id": Field("identifier", "The row's id.", _number(table)),
        **dict.fromkeys(gone, emptied("It may hold text, an id or a time, or tie rows together.")),
        **{f"{name}_concept_id": Field("facts", "A concept. It is 0 where withheld.", concept) for name in concepts},
    }
    for name in main:
        settings = concept | {"hierarchy": "omop"} if has_ancestors else concept
        weight = {"weight": _WEIGHTS[name]} if name in _WEIGHTS else {}
        found[f"{name}_concept_id"] = Field("facts", "What happened. It is 0 where withheld.", settings | weight)
    for name in numbers:
        found[name] = Field(
            "facts", "A number. It is blank where withheld.", {"type": "number", "bounds": _ANY_NUMBER, "withheld": ""}
        )
    for name in (name for name in _OF_THE_CONCEPT if lead and name in found):
        found[name] = found[name]._replace(settings={**found[name].settings, "goes_with": lead})
    for date in dates:
        stem, given = date.removesuffix("!"), {"required": True} if date.endswith("!") else {"withheld": ""}
        found[f"{stem}_date"] = Field("facts", "A date, which is shifted and broadened.", {"action": "shift", **given})
        found[f"{stem}_datetime"] = emptied("It would give back the true date.")
    return found


def _find_by_name(column: str) -> Field | None:
    if column.endswith(("_source_value", "_source_concept_id")):
        return emptied("It is the source's own word for what is protected.")
    if column in ("provider_id", "care_site_id", "location_id"):
        return emptied("It names a person or a place.")
    return None
