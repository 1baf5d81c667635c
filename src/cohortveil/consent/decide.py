"""Who may go into a release, and with which columns."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cohortveil.consent import ids, purposes
from cohortveil.consent.records import Records
from cohortveil.consent.rulings import Columns, Request, researcher, rule, squeezed
from cohortveil.consent.skew import skew
from cohortveil.core.accounts import released_columns
from cohortveil.core.consent import REFERENCE, ConsentSpec
from cohortveil.core.consent_results import ConsentSummary
from cohortveil.core.errors import BadInput, suggest
from cohortveil.core.spec import locate
from cohortveil.table.codes import Bools, row_with_each
from cohortveil.table.people import folded_ids
from cohortveil.table.table import Table

_REASONS = ("excluded", "refused", "not_covered", "no_record", "partial")
_NONE: Columns = frozenset()


@dataclass(frozen=True, repr=False, eq=False)
class Decided:
    allowed: Bools
    """For each person."""
    summary: ConsentSummary
    limits: tuple[str, ...]


@dataclass(frozen=True, repr=False, eq=False)
class _Heard:
    """What the records say of each person. Only `permitted` is by strict id; the rest are by loose id."""

    permitted: dict[str, Columns] = field(default_factory=dict)
    denied: dict[str, Columns] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)
    bounded: set[str] = field(default_factory=set)
    permitting: set[str] = field(default_factory=set)
    refusing_others: set[str] = field(default_factory=set)


def _request(table: Table, settings: ConsentSpec) -> Request:
    spec, now = table.spec, datetime.datetime.now()
    first, last = now, now
    if settings.date and settings.date != now.date():
        first, last = (datetime.datetime.combine(settings.date, t) for t in (datetime.time.min, datetime.time.max))
    resources: dict[str, Columns] = defaultdict(frozenset)
    for resource, names in [*((name, (name,)) for name in table.cells.columns), *settings.resources.items()]:
        if lacking := [name for name in names if name not in table.cells.columns]:
            raise BadInput(
                f'{table.source.name} has no column "{lacking[0]}".',
                where=locate(spec, f"consent.resources.{resource}"),
                remedy=suggest(lacking[0], table.cells.columns) or "Check the spelling.",
            )
        derived = (name for name, made in spec.derived.items() if set(made.charlson) & set(names))
        resources[squeezed(resource)] |= frozenset((*names, *derived))
    columns = frozenset(released_columns(spec) or table.cells.columns)  # A count needs no column.
    asking = frozenset(map(researcher, settings.researchers))
    return Request(settings.purpose or "*", asking, first, last, now, columns, dict(resources))


def decide(table: Table, settings: ConsentSpec, sources: Mapping[str, Records], fixed: Columns | None) -> Decided:
    """`sources` are by their key in the spec. With `fixed` columns, nobody's answer changes what is used of another.

    Guarantees: nobody is allowed whom any record denies, under any spelling that `ids.loose` takes for hers.
    Assumes: the records and the table use the same ids.
    """
    request = _request(table, settings)
    names = table.person_names().gather(row_with_each(table.person))
    strict, loose = folded_ids(names).to_list(), ids.loose(names).to_list()
    present = set(loose)
    heard = _hear(table, settings, sources, request, present)
    opt_out = settings.opt_out or not settings.has_records
    presumed = request.columns if opt_out else _NONE
    given = [
        _less(_join(heard.permitted.get(exact), _NONE if alike in heard.bounded else presumed), heard.denied.get(alike))
        for exact, alike in zip(strict, loose, strict=True)
    ]
    kept = _columns_kept({columns for columns in given if columns}, settings) if fixed is None else fixed
    allowed = np.array([bool(columns) and kept <= columns for columns in given])
    rows, gone = allowed[table.person], np.flatnonzero(~allowed).tolist()
    reasons = Counter("partial" if given[at] else _reason(loose[at], heard) for at in gone)
    summary = ConsentSummary(
        purpose=settings.purpose,
        date=request.first.date().isoformat(),
        opt_out=opt_out,
        people=table.people,
        left_out_people=len(gone),
        left_out_rows=int((~rows).sum()),
        reasons={reason: reasons[reason] for reason in _REASONS},
        removed_columns=tuple(name for name in table.cells.columns if name in request.columns - kept),
        unmatched_refusals=len(heard.denied.keys() - present),
        subgroups=tuple(band for column in table.quasi if column.name in kept for band in skew(table, column, rows)),
    )
    doubts = {
        "Refusals that name nobody in the table: {:,}. If one is a misspelt id, that person was not left out.": (
            summary.unmatched_refusals
        ),
        "Permits that name nobody in the table: {:,}. If one is a misspelt id, it was not used.": len(
            heard.permitting - present
        ),
        "People who went in and refused another purpose or researcher: {:,}. Check that none is a misspelling.": sum(
            loose[at] in heard.refusing_others for at in np.flatnonzero(allowed).tolist()
        ),
        "People left out though a permit has nearly their id, as with other leading zeros: {:,}.": sum(
            loose[at] in heard.permitting and strict[at] not in heard.permitted for at in gone
        ),
    }
    for records in sources.values():
        for element, count in records.unsupported.items():
            doubts[f"FHIR resources taken as refusals, as {element} is not supported in this form: {{:,}}."] = count
    limits = [words.format(count) for words, count in doubts.items() if count]
    if any(records.from_fhir for records in sources.values()):
        limits.append("Of FHIR resources, only the coded terms were read: no narrative, attachment or linked policy.")
    if fixed is not None and settings.partial == "drop-column":
        limits.append("With epsilon no column is removed for lack of consent: whoever refused one was left out.")
    if request.first != request.now:
        limits.append(f"Permits were judged as of {summary.date}, which is not the day of this release.")
    return Decided(allowed, summary, tuple(limits))


def _hear(
    table: Table, settings: ConsentSpec, sources: Mapping[str, Records], request: Request, present: set[str]
) -> _Heard:
    heard, on_purpose = _Heard(), not settings.has_records
    for key, records in sources.items():
        _require_comparable(table, settings, records)
        people = pl.Series(records.people, dtype=pl.String)
        strict, loose = folded_ids(people).to_list(), ids.loose(people).to_list()
        within = {at: present.intersection(parts) for at, parts in ids.parts(people).items()}
        if present.isdisjoint(loose) and not any(within.values()):
            raise BadInput(
                "names nobody who is in the table.",
                where=locate(table.spec, f"consent.{key}"),
                remedy=f'It must use the ids of "{table.spec.roles.person}". If it does, leave this key out.',
            )
        distinct = {id(policies): policies for policies in records.policies}
        rulings = {at: rule(policies, request) for at, policies in distinct.items()}
        for at, (exact, alike, policies) in enumerate(zip(strict, loose, records.policies, strict=True)):
            ruling = rulings[id(policies)]
            if ruling.permitted:
                heard.permitted[exact] = _join(heard.permitted.get(exact), ruling.permitted)
                heard.permitting.add(alike)
            for person in (alike, *within.get(at, ())) if ruling.denied else ():
                heard.denied[person] = _join(heard.denied.get(person), ruling.denied)
            if ruling.bounded:
                heard.bounded.add(alike)
            if ruling.refuses_others:
                heard.refusing_others.add(alike)
        if key == "exclude":
            heard.excluded.update(loose, *within.values())
        else:
            on_purpose |= any(ruling.on_purpose for ruling in rulings.values())
    if not on_purpose:
        raise BadInput(
            "no record speaks of this purpose.",
            where=locate(table.spec, "consent.purpose"),
            remedy="Spell it as the records do.",
        )
    return heard


def _reason(person: str, heard: _Heard) -> str:
    found = {"excluded": heard.excluded, "refused": heard.denied, "not_covered": heard.bounded}
    return next((reason for reason, people in found.items() if person in people), "no_record")


def _join(some: Columns | None, more: Columns) -> Columns:
    """Copies nothing where it need not, so that a million people share a few sets."""
    return some | more if some and more and some != more else some or more


def _less(some: Columns, denied: Columns | None) -> Columns:
    return some - denied if denied else some


def _columns_kept(given: set[Columns], settings: ConsentSpec) -> Columns:
    """No single cell is blanked, as the gap would show who refused what."""
    if settings.partial == "drop-column" and given:
        return frozenset.intersection(*given)
    return _NONE.union(*given)


def _require_comparable(table: Table, settings: ConsentSpec, records: Records) -> None:
    """A purpose or a name in free text would slip past every coded refusal."""
    if not records.from_fhir:
        return
    if not purposes.is_code(settings.purpose or ""):
        raise BadInput(
            "cannot be compared with the purposes of FHIR resources.",
            where=locate(table.spec, "consent.purpose"),
            remedy='Give "research" or one of HL7\'s PurposeOfUse codes, such as "CLINTRCH".',
        )
    if not all(map(REFERENCE.fullmatch, settings.researchers)):
        raise BadInput(
            "cannot be compared with the actors of FHIR resources.",
            where=locate(table.spec, "consent.researchers"),
            remedy='Give references, such as "Organization/f001".',
        )
