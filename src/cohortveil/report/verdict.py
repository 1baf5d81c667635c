"""What a release promises, and the limits that stand beside the promise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil

from cohortveil.core.accounts import Accounts, released_columns, rows_per_person
from cohortveil.core.errors import quoted
from cohortveil.core.results import Assessment, Check, Guarantee, Histories, SignOff
from cohortveil.core.spec import Spec
from cohortveil.report import safe_harbor
from cohortveil.report.mask import Mask, rows_mask
from cohortveil.report.words import percent, rows_of

_NAMED_COLUMNS = 3
_WEAK_EPSILON = 10
_ONE_RELEASE = "This is about one release. Two releases of the same people can be combined to learn more."

_STATEMENTS = {
    "anatomy": "A guess at a row's sensitive value from its group succeeds at most once in {l:g}.",
    "noise": "Some quasi-identifiers have noise added. That is not differential privacy, and no bound on risk.",
}


def headline(found: Guarantee) -> str:
    if found.kind == "dp":
        return "The file keeps within its privacy budget, by the recorded noise."
    return "The rule holds in the written file." if found.kind in ("k-anonymity", "anatomy") else "No formal guarantee."


def guarantee(
    kind: str,
    spec: Spec,
    checks: tuple[Check, ...],
    after: Assessment,
    linked: Sequence[Histories],
    doubts: Sequence[str],
    accounts: Accounts | None = None,
) -> Guarantee:
    if accounts and kind == "dp":
        return _differential(spec, checks, accounts)
    k = spec.privacy.k or 1
    limits: Iterator[str]
    if kind == "safe-harbor":
        statement, limits = safe_harbor.statement(spec), chain(safe_harbor.limits(spec), _limits_without_k(kind, after))
    elif kind != "k-anonymity":
        statement, limits = _STATEMENTS[kind].format(l=spec.privacy.l), _limits_without_k(kind, after)
    elif k == 1:
        statement, limits = "With k = 1, the quasi-identifiers hide nobody.", _limits_of_k(spec, after)
    else:
        statement = (
            f"Someone who knows only the quasi-identifiers of one row cannot narrow it below {k:,} {after.unit}."
        )
        limits = _limits_of_k(spec, after)
    found = Guarantee(kind, statement, checks, (*limits, *doubts, *_limits_of_tools(spec, linked), _ONE_RELEASE))
    return _partly_noised(found, spec, accounts) if accounts else found


def unit_of_account(spec: Spec) -> str:
    cap = rows_per_person(spec)
    return "one person" if spec.roles.person else "one row" if cap == 1 else f"any {cap:,} rows"


def limits_of_unit(spec: Spec) -> Iterator[str]:
    if not spec.roles.person:
        yield f"With no person column, ε covers {unit_of_account(spec)}. A patient with more is protected less."


def _differential(spec: Spec, checks: tuple[Check, ...], accounts: Accounts) -> Guarantee:
    epsilon, hidden = spec.privacy.epsilon or 0, accounts.scheme != "cells"
    delta, unit = (spec.privacy.delta or 0.0) if hidden else 0.0, unit_of_account(spec)
    statement = f"The file is differentially private with ε = {epsilon:g} and δ = {delta:g}, over every column, for "
    statement += f"{unit} added or removed: it hides presence too." if hidden else f"the values of {unit} replaced."
    limits = [
        *(
            []
            if hidden
            else ["It hides values, not presence: the number of rows is exact, and each is a real patient's."]
        ),
        *(["It holds only while the sample is secret, and private/ shows it."] if accounts.scheme == "sample" else []),
        *([f"δ = {delta:g} is large: it is roughly each person's chance of no protection."] if delta > 1e-5 else []),
        *_limits_of_epsilon(spec),
        "Only share/ is covered. This report, the notes and the figures of risk and loss come from the real data.",
        *(
            []
            if accounts.scheme == "sample"
            else ["Counts of classes say little here: noise and synthesis make rows unique."]
        ),
        "Each run spends ε again. Releases and queries about the same people add up, which a ledger keeps count of.",
    ]
    return Guarantee("dp", statement, checks, tuple(limits), epsilon, delta, hidden)


def _limits_of_epsilon(spec: Spec) -> Iterator[str]:
    yield from limits_of_unit(spec)
    if (epsilon := spec.privacy.epsilon or 0) > _WEAK_EPSILON:
        yield f"ε = {epsilon:g} promises little: an attacker's odds may grow over 20,000 times."
    yield "The spec is taken to be public. Bounds, values or settings that were picked from this table are not hidden."


def _partly_noised(found: Guarantee, spec: Spec, accounts: Accounts) -> Guarantee:
    epsilon, noised = spec.privacy.epsilon, quoted(accounts.columns)
    if found.kind == "noise":
        bare = quoted(name for name in released_columns(spec) if name not in accounts.columns)
        statement = (
            f"Noise was added to {noised}, but not to {bare}. A column released without noise voids differential "
            "privacy, so no ε holds for the file."
        )
        remedy = "For a guarantee, leave those columns out, or list them under quasi or sensitive with a domain."
        return replace(found, statement=statement, limits=(remedy, *found.limits))
    statement = (
        f"{found.statement} Given the rest of the file, the values of {noised} have ε = {epsilon:g} for "
        f"{unit_of_account(spec)}."
    )
    limits = (
        "That ε is not for the file: presence shows, and the other columns may predict what the noise hides.",
        "l, t and shared sensitive values are measured on the noised values, not the true ones.",
        *_limits_of_epsilon(spec),
    )
    return replace(
        found, statement=statement, limits=(*limits, *found.limits), hides_presence=False, conditional_epsilon=epsilon
    )


def sign_off_lines(found: Sequence[SignOff]) -> Iterator[str]:
    if not found:
        yield "No sign-off is recorded."
    for each in found:
        whose = f" by {each.by}{f' ({each.role})' if each.role else ''} on {each.signed}" if each.by else ""
        said = (
            f"covers the shared files, until {each.review_by}." if each.covers else "does NOT cover the shared files."
        )
        yield " ".join(
            [f"The sign-off{whose} {said}", *each.problems, *([f"Its note: {each.note}"] if each.note else [])]
        )
        if each.flags:
            yield "When it was signed, the report flagged these:"
            yield from (f"  - {flag}" for flag in each.flags)


def _rows(count: int, found: Assessment) -> str:
    mask = rows_mask(found)
    return rows_of(mask(count), mask(found.rows))


def kept_columns_limit(found: Assessment) -> str:
    if not found.unique_with_column:
        return "k says nothing of kept columns; there are none here."
    telling = sorted(found.unique_with_column, key=lambda name: -found.unique_with_column[name])[:_NAMED_COLUMNS]
    telling = [name for name in telling if found.unique_with_column[name]]
    return (
        "k says nothing of kept columns, or of someone who knows a sensitive one. Together with the quasi-identifiers, "
        f"those single out {_rows(found.unique_with_kept, found)}."
        f"{f' The most telling: {quoted(telling)}.' if telling else ''}"
    )


def _limits_of_k(spec: Spec, after: Assessment) -> Iterator[str]:
    yield kept_columns_limit(after)
    if not spec.roles.person:
        yield "k protects one row at a time, and counts rows: with no person column, a class could be one patient's."
    else:
        yield "k protects one row at a time. Someone who can link a person's rows sees a history, and most are unique."
        if after.largest_share * (spec.privacy.k or 1) > 1 + 1e-9:
            yield (
                f"One person holds up to {ceil(10 * after.largest_share) * 10}% of the rows of some class, so her "
                "row is easier to guess than k suggests, and she may supply much of the class's diversity."
            )
    if spec.privacy.t is not None and (ranked := [n for n in spec.roles.sensitive if spec.t_distance(n) == "ordered"]):
        yield f"t takes near values of {quoted(ranked)} to be alike. For codes that is wrong: make them categories."
    if after.homogeneous:
        yield (
            f"For {_rows(after.homogeneous, after)}, the whole class shares a sensitive value, which is then "
            "disclosed without finding the row. Setting l = 2 or no_homogeneity = true prevents that."
        )


def _limits_without_k(kind: str, after: Assessment) -> Iterator[str]:
    if kind == "noise":
        yield "The nearest row is often the right one. Noise makes rows unique, so counts of classes say little here."
    else:
        yield (
            f"There is no k-anonymity: {_rows(after.at_risk['0.1'], after)} have a risk above 10%, and whether "
            "someone is in the file shows."
        )
    if after.unique_with_column:
        yield f"Quasi-identifiers and the other columns together single out {_rows(after.unique_with_kept, after)}."
    if kind == "anatomy":
        yield "Any column that predicts the sensitive value makes a guess better than the promise says."
        if after.unit == "rows":
            yield "Each row is taken to be another person. If one has several, the value that her groups share is hers."


def _limits_of_tools(spec: Spec, linked: Sequence[Histories]) -> Iterator[str]:
    options, actions = spec.method.model_extra or {}, {column.action for column in spec.columns.values()}
    for found in linked:
        histories, unique = map(Mask(), (found.histories, found.unique))
        yield (
            f'"{found.column}" links rows into {histories} histories, of which {unique} '
            f"({percent(unique / histories)}) are unique by their quasi-identifiers alone."
        )
    if options.get("sample", 1) < 1:
        yield "Sampling makes it unsure whether someone is in the file. It does nothing for a person known to be in it."
    if options.get("permute"):
        yield "Shuffling hides which row of a class has which sensitive value, and not which values the class has."
    if "pseudonymize" in actions:
        yield "Whoever has the key can undo the pseudonyms, and releases that share a key can be joined."
    if "mask" in actions:
        yield "What a mask leaves showing is as telling as any kept column."
    if "shift" in actions:
        yield "Intervals between shifted dates are true and can identify. One known date undoes a person's whole shift."
