"""Who may go into a release, and with which columns."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import field

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Table, row_with_each
from cohortveil.consent import mii, purposes
from cohortveil.consent.ids import match_entries
from cohortveil.consent.names import squeeze
from cohortveil.consent.records import Records
from cohortveil.consent.results import ConsentSummary
from cohortveil.consent.rulings import Cause, Columns, Request, Ruling, rule
from cohortveil.consent.skew import measure_skew
from cohortveil.runtime import Record, suggest
from cohortveil.spec import released_columns
from cohortveil.spec.consent import REFERENCE, ConsentSpec
from cohortveil.text.identity import person_keys

_REASONS = ("excluded", "refused", "not_covered", "no_record", "partial")
_NONE: Columns = frozenset()
_CAUSES: dict[Cause, str] = {
    "doubt": "People left out by a refusal that may be about this release, as its purpose, researcher, resource, code "
    "or date is not known or not plausible: {:,}. Correct it, or name what is about something else in unrelated, under "
    "[consent].",
    "purpose": "People left out whose permit is for a narrower or an unknown purpose: {:,}. If the release is for that "
    'purpose, say so under [consent], as in purpose = "HMB".',
    "modifier": "People left out whose permit has a DUO modifier: {:,}. Add those that the release meets to its "
    'purpose under [consent], as in purpose = "HMB-IRB".',
    "code": "People left out whose permit has none of the permitting codes: {:,}. Name the codes that allow this "
    "release in permit_codes, under [consent]. An opt-in that states no purpose has its policyRule's code.",
    "action": "People left out whose permit does not include the action disclose: {:,}.",
}


class Decided(Record):
    allowed: Bools
    """For each person."""
    summary: ConsentSummary
    limits: tuple[str, ...]


class _Heard(Record):
    """What the records say of each person, by her number in the table."""

    permitted: dict[int, Columns] = field(default_factory=dict)
    denied: dict[int, Columns] = field(default_factory=dict)
    excluded: set[int] = field(default_factory=set)
    bounded: set[int] = field(default_factory=set)
    causes: dict[Cause, set[int]] = field(default_factory=lambda: defaultdict(set))
    guessed: set[int] = field(default_factory=set)
    """Those against whom a refusal with nearly their id was counted."""
    unmatched_refusals: set[str] = field(default_factory=set)
    unmatched_permits: set[str] = field(default_factory=set)

    def allowed_by(self, person: int, presumed: Columns) -> Columns:
        permitted = _join(self.permitted.get(person), _NONE if person in self.bounded else presumed)
        return permitted - self.denied[person] if person in self.denied else permitted

    def reason_for(self, person: int) -> str:
        found = {"excluded": self.excluded, "refused": self.denied, "not_covered": self.bounded}
        return next((reason for reason, people in found.items() if person in people), "no_record")


def _request(table: Table, settings: ConsentSpec, header: list[str], others: Columns) -> Request:
    plan, now = table.plan, datetime.datetime.now()
    first, last = now, now
    if settings.date and settings.date != now.date():
        first, last = (datetime.datetime.combine(settings.date, t) for t in (datetime.time.min, datetime.time.max))
    resources: dict[str, Columns] = defaultdict(frozenset)
    for resource, names in [*((name, (name,)) for name in header), *settings.resources.items()]:
        if lacking := [name for name in names if name not in header]:
            raise plan.refuse(
                f"consent.resources.{resource}",
                f'{table.origin.name} has no column "{lacking[0]}".',
                suggest(lacking[0], header) or "Check the spelling.",
            )
        resources[squeeze(resource)] |= frozenset(names)
    return Request(
        purpose=settings.purpose or "*",
        researchers=frozenset(settings.researchers),
        first=first,
        last=last,
        now=now,
        columns=frozenset(released_columns(plan) or header) | others,  # A count needs no column.
        resources=dict(resources),
        derived={name: frozenset(each.charlson) for name, each in plan.derived.items()},
        codes=frozenset(settings.permit_codes or (mii.SCIENTIFIC_USE,)),
        unrelated=frozenset(map(squeeze, settings.unrelated)),
    )


def decide(
    table: Table, settings: ConsentSpec, sources: Mapping[str, Records], fixed: Columns | None, others: Columns
) -> Decided:
    """`sources` are by their key in the spec. With `fixed` columns, nobody's answer changes what is used of another.

    The `others` are released by the cohort's other tables.
    Guarantees: nobody is allowed whom any record denies, under any id that `match_entries` takes for hers.
    Assumes: the records and the table use the same ids.
    """
    header = list(dict.fromkeys([*table.cells.columns, *sorted(others)]))
    request = _request(table, settings, header, others)
    heard = _hear(table, settings, sources, request, private=fixed is not None)
    opt_out = settings.opt_out or not settings.has_records
    presumed = request.columns if opt_out else _NONE
    given = [heard.allowed_by(person, presumed) for person in range(table.people)]
    kept = _columns_kept({columns for columns in given if columns}, settings) if fixed is None else fixed
    allowed = np.array([bool(columns) and kept <= columns for columns in given])
    rows, gone = allowed[table.person], np.flatnonzero(~allowed).tolist()
    reasons = Counter("partial" if given[at] else heard.reason_for(at) for at in gone)
    summary = ConsentSummary(
        purpose=settings.purpose,
        date=request.first.date().isoformat(),
        opt_out=opt_out,
        people=table.people,
        left_out_people=len(gone),
        left_out_rows=int((~rows).sum()),
        reasons={reason: reasons[reason] for reason in _REASONS},
        removed_columns=tuple(name for name in header if name in request.columns - kept),
        unmatched_refusals=len(heard.unmatched_refusals),
        subgroups=tuple(
            band for column in table.quasi if column.name in kept for band in measure_skew(table, column, rows)
        ),
    )
    limits = [*_count_doubts(heard, set(gone), sources), *_list_unchecked(request, sources)]
    if fixed is not None and settings.partial == "drop-column":
        limits.append("With epsilon no column is removed for lack of consent: whoever refused one was left out.")
    if request.first != request.now:
        limits.append(f"Permits were judged as of {summary.date}, which is not the day of this release.")
    return Decided(allowed, summary, tuple(limits))


def _count_doubts(heard: _Heard, gone: set[int], sources: Mapping[str, Records]) -> Iterator[str]:
    denials, permits = len(heard.unmatched_refusals), len(heard.unmatched_permits)
    counts = {
        "Refusals that name nobody in the table: {:,}. If one is a misspelt id, that person was not left out.": denials,
        "Permits that name nobody in the table: {:,}. If one is a misspelt id, it was not used.": permits,
        "People left out by a refusal that has nearly their id, as with a prefix: {:,}.": len(heard.guessed & gone),
        **{words: len(heard.causes[cause] & gone) for cause, words in _CAUSES.items()},
    }
    for records in sources.values():
        for element, count in records.unsupported.items():
            words = f"FHIR resources taken as refusals, as {element} is not supported in this form: {{:,}}."
            if element in ("Consent.policyRule", "Consent.category"):
                words += " If its code allows this release, name it in permit_codes, under [consent]."
            counts[words] = count
    return (words.format(count) for words, count in counts.items() if count)


def _list_unchecked(request: Request, sources: Mapping[str, Records]) -> Iterator[str]:
    if any(records.from_fhir for records in sources.values()):
        yield "Of FHIR resources, only the coded terms were read: no narrative, attachment, XACML or linked policy."
    folder = sources["folder"].policies if "folder" in sources else []
    if any(mii.has_step(inner.codes) for policies in folder for policy in policies for inner in policy.walk()):
        yield mii.UNCHECKED
    yield from list_vouched(request.purpose, bool(request.unrelated))


def list_vouched(purpose: str, has_unrelated: bool) -> Iterator[str]:
    """What the spec says, and nothing checks."""
    if met := purposes.modifiers(purpose):
        yield f"That the release meets the DUO modifiers {', '.join(sorted(met)).upper()} was taken on trust."
    if purposes.includes("DS", purpose):
        yield "The purpose names no disease, so the disease that each permit is for was not compared with the study's."
    if has_unrelated:
        yield "Refusals of what the spec lists as unrelated, under [consent], were not applied."


def _hear(
    table: Table, settings: ConsentSpec, sources: Mapping[str, Records], request: Request, private: bool
) -> _Heard:
    # With FHIR, the purpose is a code, and so is not misspelt.
    heard, on_purpose = _Heard(), not settings.has_records or any(records.from_fhir for records in sources.values())
    people = table.person_names().gather(row_with_each(table.person))
    for key, records in sources.items():
        _require_comparable(table, settings, records)
        entries = pl.Series(records.people, dtype=pl.String)
        pairs = match_entries(entries, people)
        if (pairs["how"] == "near").all():
            raise table.plan.refuse(
                f"consent.{key}",
                "names nobody who is in the table.",
                f'It must use the ids of "{table.plan.roles.person}". If it does, leave this key out.',
            )
        exact = pl.col("entry").is_in(pairs.filter(how="same")["entry"].implode())
        if not private:  # With epsilon, whether one person is in the table must not decide about another.
            pairs = pairs.filter((pl.col("how") != "near") | ~exact)
        distinct = {id(policies): policies for policies in records.policies}
        known = {at: rule(policies, request) for at, policies in distinct.items()}
        rulings = [known[id(policies)] for policies in records.policies]
        for at, person, how in pairs.iter_rows():
            _record(heard, person, rulings[at], how)
        strangers = entries.to_frame("id").with_row_index("entry").filter(~exact)
        strangers = strangers.with_columns(guessed=pl.col("entry").is_in(pairs["entry"].implode()))
        for at, name, guessed in strangers.with_columns(id=person_keys(strangers["id"])).iter_rows():
            if rulings[at].denied and not guessed:
                heard.unmatched_refusals.add(name)
            if rulings[at].permitted:
                heard.unmatched_permits.add(name)
        if key == "exclude":
            heard.excluded.update(pairs["person"])
        else:
            on_purpose |= any(ruling.on_purpose for ruling in known.values())
    if not on_purpose:
        raise table.plan.refuse("consent.purpose", "no record speaks of this purpose.", "Spell it as the records do.")
    return heard


def _record(heard: _Heard, person: int, ruling: Ruling, how: str) -> None:
    if ruling.permitted and how == "same":
        heard.permitted[person] = _join(heard.permitted.get(person), ruling.permitted)
    if ruling.denied:
        heard.denied[person] = _join(heard.denied.get(person), ruling.denied)
    if ruling.denied and how == "near":
        heard.guessed.add(person)
    if ruling.bounded:
        heard.bounded.add(person)
    for cause in ruling.causes:
        heard.causes[cause].add(person)


def _join(some: Columns | None, more: Columns) -> Columns:
    """Copies nothing where it need not, so that a million people share a few sets."""
    return some | more if some and more and some != more else some or more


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
        raise table.plan.refuse(
            "consent.purpose",
            "cannot be compared with the purposes of FHIR resources.",
            'Give "research", a DUO permission such as "HMB", or an HL7 PurposeOfUse code such as "CLINTRCH".',
        )
    if not all(map(REFERENCE.fullmatch, settings.researchers)):
        raise table.plan.refuse(
            "consent.researchers",
            "cannot be compared with the actors of FHIR resources.",
            'Give references, such as "Organization/f001".',
        )
