"""CDISC's Study Data Tabulation Model. A domain's variables are its two letters and a suffix that all domains share."""

import re
from collections.abc import Mapping, Sequence

from cohortveil.spec import FIRST
from cohortveil.standards.fields import GIVES_WAY, STAYS, Field, Recognized, emptied

_TRIAL_DESIGN = "TA TE TV TI TS TD TM TX DI OI"
_LINKING = "CO RELREC RELSUB RELSPEC POOLDEF"
_CONSTANT = "STUDYID DOMAIN RDOMAIN"
_TRAITS = "SEX RACE ETHNIC COUNTRY"
_LABELS = """
    AGEU ARMCD ARM ACTARMCD ACTARM ARMNRS DTHFL VISIT EPOCH ETCD ELEMENT QNAM QLABEL QORIG QEVAL IDVAR
    --CAT --SCAT --PRESP --OCCUR --STAT --SEV --SER --ACN --ACNDEV --REL --PATT --OUT --SCAN --SCONG --SDISAB --SDTH
    --SHOSP --SLIFE --SOD --SMIE --CONTRT --TOX --TOXGR --LOC --LAT --DIR --PORTOT --DOSU --DOSFRM --DOSFRQ
    --DOSRGM --ROUTE --MOOD
    --CLAS --CLASCD --FAST --POS --SPEC --SPCCND --METHOD --BLFL --LOBXFL --DRVFL --NRIND --EVAL --EVALID --ACPTFL --TPT
    --TPTREF --ELTM --EVLINT --STRF --ENRF --STRTPT --ENRTPT --STTPT --ENTPT --RESCAT --OBJ --CNTMOD --EPCHGI
"""
_CODED = "--HLT --HLGT --BODSYS --SOC"
_CODES = "VISITNUM VISITDY TAETORD --TPTNUM"
_NUMBERS = "--DOSE --DOSTOT --PSTRG"
_OF_THE_TEST = "--TEST --STRESU --LOINC"
_EMPTIED = {
    "It names a site, a person or a birthday.": "SITEID INVID INVNAM BRTHDTC AGETXT SPDEVID POOLID --NAM",
    "It is text as someone typed it.": "ACTARMUD --TERM --MODIFY --LLT --REASND --REASOC --ACNOTH --RELNST --INDC "
    "--ADJ --UPDES --DOSTXT --ORRES --ORRESU --LOT --XFN",
    "It is the sponsor's own number, or ties rows together.": "--SPID --REFID --GRPID --LNKID --LNKGRP --RECID",
    "It would give back what is broadened.": "--LLTCD --PTCD --HLTCD --HLGTCD --BDSYCD --SOCCD --DUR --ORNRLO --ORNRHI "
    "--STNRLO --STNRHI --STNRC",
}
_FLAGS = ("Y", "N", "U", "YES", "NO", "Yes", "No", "TRUE", "FALSE")
_ANY_NUMBER = (-1e18, 1e18)
_WEIGHT_OF_TERMS = 4.0


def recognize_sdtm(headers: Mapping[str, Sequence[str]]) -> Recognized | None:
    """`headers` are those of the tables that have rows."""
    names = {name.upper(): name for name in headers}
    if not {"STUDYID", "USUBJID"} <= {column.upper() for column in headers.get(names.get("DM", ""), ())}:
        return None
    left_out = {
        names[n]: "It is about the trial, and may name its sites and dates."
        for n in _TRIAL_DESIGN.split()
        if n in names
    }
    left_out |= {names[n]: "It holds comments, or ties rows together." for n in _LINKING.split() if n in names}
    tables = {}
    for domain, name in names.items():
        spelt = {column.upper(): column for column in headers[name]}
        if name not in left_out and "USUBJID" in spelt and re.fullmatch(r"(SUPP)?[A-Z]{2}[A-Z\d]{0,2}", domain):
            fields = _list_fields(domain.removeprefix("SUPP")[:2], spelt)
            tables[name] = {spelt.get(column, column): _with_names(own, spelt) for column, own in fields.items()}
    anchor = next((column for column in headers[names["DM"]] if column.upper() == "RFSTDTC"), None)
    time = {"first_day": 1} | ({"anchor": f"{FIRST}.{anchor}"} if anchor else {})
    dated = any("copy_of" in field.settings for fields in tables.values() for field in fields.values())
    return Recognized("SDTM", names["DM"], tables, left_out, {"time": time} if dated else {})


def _with_names(field: Field, spelt: Mapping[str, str]) -> Field:
    named = {key: spelt[field.settings[key]] for key in ("goes_with", "copy_of") if key in field.settings}
    return field._replace(settings={**field.settings, **named})


def _list_fields(prefix: str, header: Mapping[str, str]) -> dict[str, Field]:
    found: dict[str, Field] = {}

    def give(listed: str, field: Field, lead: str = "") -> None:
        """In place of what they were given before. They go with `lead`, if that is there."""
        lead = lead.replace("--", prefix)
        own = field._replace(settings={**field.settings, "goes_with": lead}) if lead in header else field
        found.update({name: own for name in listed.replace("--", prefix).split() if name in header})

    def has(name: str) -> bool:
        return name.replace("--", prefix) in header

    label = Field("facts", "Someone may know this of a subject.", {"type": "category"})
    number = Field(
        "facts", "A number. It is blank where withheld.", {"type": "number", "bounds": _ANY_NUMBER, "withheld": ""}
    )
    numbering = {"action": "pseudonymize", "type": "number", "per_person": True}
    give(_LABELS, label)
    give(f"{_NUMBERS} --DY --STDY --ENDY", number)
    give(_CODES, number._replace(settings={**number.settings, "truthful": True}), "VISIT" if has("VISITNUM") else "")
    for reason, listed in _EMPTIED.items():
        give(listed, emptied(reason))
    give(" ".join(name for name in header if name.endswith("DTC")), emptied("A true date."))
    give(_CONSTANT, Field("keep", "The same for everyone.", {"contains": "nothing-identifying"}))
    give(_TRAITS, Field("quasi", "Others could know it.", {"type": "category", **GIVES_WAY}))
    give(
        "SEX",
        Field("quasi", "Others could know it. It is U where withheld.", {"type": "category", "withheld": "U", **STAYS}),
    )
    give("AGE", Field("quasi", "Others could know it.", {"type": "number", "withheld": "", **GIVES_WAY}))
    give("USUBJID", Field("person", "The subject. Her id holds her site.", {"action": "pseudonymize"}))
    give("SUBJID", Field("identifier", "Her number at her site.", {**numbering, "key": "SUBJID"}))
    give("--SEQ IDVARVAL", Field("identifier", "Tells her rows apart.", {**numbering, "key": f"{prefix}SEQ"}))
    give("--DECOD", Field("facts", "The coded term.", {"type": "category", "weight": _WEIGHT_OF_TERMS}))
    give(_CODED, label._replace(reason="A broader term, which is all that is left of a rare one."))
    give("--TRT", label if prefix in ("EX", "EC") else emptied("It is text as someone typed it."))
    give("--TESTCD", label)
    give(_OF_THE_TEST, label, "--TESTCD")
    give(
        "--STRESC",
        emptied("It repeats the numeric result.") if has("--STRESN") else label,
        "" if has("--STRESN") else "--TESTCD",
    )
    give("--STRESN", number, "--TESTCD")
    give(
        "QVAL",
        Field(
            "facts", "Only yes and no are released: it may hold dates and sites.", {"type": "category", "only": _FLAGS}
        ),
        "QNAM",
    )
    terms = [name for name in f"{_CODED} --DECOD".replace("--", prefix).split() if name in header]
    for name in terms[:-1]:
        give(name, found[name], terms[-1])
    for part in ("ST", "EN", ""):
        if has(date := f"{prefix}{part}DTC") and (part or has("--DY") or not has("--STDTC")):
            settings = {"action": "days", "copy_of": date, "withheld": ""}
            found[f"{prefix}{part}DY"] = Field("facts", f"The study day of {date}, which is broadened.", settings)
    return found
