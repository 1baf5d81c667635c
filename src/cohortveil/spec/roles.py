"""Gives every column of a header exactly one role, or says why it cannot."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from cohortveil.runtime import BadInput, quoted, suggest
from cohortveil.spec.columns import Roles
from cohortveil.spec.plan import TablePlan
from cohortveil.spec.sections import Sections, locate

ROLES = ("identifier", "person", "quasi", "facts", "sensitive", "keep")
_SENSITIVE_FACT = {"facts", "sensitive"}
"""The one pair of roles that a column may have together."""

# A setting or an action on a column that cannot use it would be dropped in silence, so it is refused.
SETTING_ROLES = {
    "truthful": ("quasi", "facts", "sensitive", "keep"),
    "weight": ("quasi", "facts"),
    "disclosing": ("sensitive",),
    "hierarchy": ("quasi", "facts", "sensitive"),
    "widths": ("quasi", "facts", "sensitive"),
    "top": ("quasi", "facts", "keep"),
    "bottom": ("quasi", "facts", "keep"),
    "contains": ("quasi", "facts", "sensitive", "keep"),
    "withheld": ("quasi", "facts"),
    "drop": ("identifier", "person"),
    "blank": ("identifier",),
    "pseudonymize": ("identifier", "person"),
    "code": ("identifier", "person"),
    "mask": ("identifier", "person", "keep"),
    "pool": ("keep",),
    "days": ("quasi", "facts", "keep"),
    "shift": ("quasi", "facts", "keep"),
    "goes_with": ("facts",),
}


def list_entries(roles: Roles, role: str) -> tuple[str, ...]:
    if role == "person":
        return (roles.person,) if roles.person is not None else ()
    return getattr(roles, role)


def role_of(roles: Roles) -> dict[str, str]:
    """Each column's role, for roles that `resolve_roles` has already spelt out. A sensitive fact is sensitive."""
    return {name: role for role in ROLES for name in list_entries(roles, role)}


def resolve_roles(plan: Sections, header: Sequence[str], source: str, need_quasi: bool = True) -> Roles:
    """The plan's roles with every column named and no glob left."""
    named, globs = _sort_entries(plan, header, source)
    found = dict(named)
    for name in header:
        if name not in named and (role := _role_by_glob(plan, name, globs)):
            found[name] = role
    if without := [name for name in header if name not in found]:
        _refuse_unnamed(without, found, header, source)
    found |= {name: "sensitive" for name in plan.roles.facts if _is_taken(name, globs, "sensitive") and name in found}
    _check_references(plan, found, source)
    lists = {role: tuple(name for name in found if found[name] == role) for role in ROLES if role != "person"}
    lists["facts"] = tuple(name for name in found if found[name] == "facts" or name in plan.roles.facts)
    if need_quasi and not lists["quasi"]:
        raise plan.refuse(
            "roles.quasi",
            "no column is a quasi-identifier.",
            "List the columns that someone could know about a patient, such as age, sex and postcode.",
        )
    return Roles(person=plan.roles.person, **lists)


def _sort_entries(plan: Sections, header: Sequence[str], source: str) -> tuple[dict[str, str], list[tuple[str, str]]]:
    named: dict[str, str] = {}
    globs = []
    for role in ROLES:
        for entry in list_entries(plan.roles, role):
            where = locate(plan, f"roles.{role}")
            if entry in header:
                earlier = named.get(entry, role)
                if earlier != role and {earlier, role} not in ({"identifier", "person"}, _SENSITIVE_FACT):
                    raise BadInput(f'"{entry}" is also under {earlier}.', where=where, remedy="Give it one role.")
                named[entry] = role
            elif role != "person" and any(mark in entry for mark in "*?["):
                # A misspelt glob that protects nothing would let `keep = ["*"]` release its columns.
                if role != "keep" and not any(fnmatchcase(name, entry) for name in header):
                    raise BadInput(
                        f'"{entry}" matches no column of {source}.', where=where, remedy="Correct or remove it."
                    )
                globs.append((entry, role))
            else:
                raise _no_such_column(entry, header, source, where)
    return named, globs


def _is_taken(name: str, globs: list[tuple[str, str]], role: str) -> bool:
    return any(fnmatchcase(name, glob) for glob, its in globs if its == role)


def _role_by_glob(plan: Sections, name: str, globs: list[tuple[str, str]]) -> str | None:
    matches = {role: glob for glob, role in globs if fnmatchcase(name, glob)}
    if "sensitive" in matches:
        matches.pop("facts", None)
    if len(matches) > 1:
        both = " and ".join(f'"{glob}" under {role}' for role, glob in matches.items())
        raise plan.refuse(
            "roles", f'column "{name}" matches {both}.', "Name the column exactly under the role that it should have."
        )
    return next(iter(matches), None)


def _refuse_unnamed(without: list[str], found: dict[str, str], header: Sequence[str], source: str) -> None:
    what = f"no role for {quoted(without)}."
    if not found or _may_be_a_patient(header):
        what = f"no role for column {header.index(without[0]) + 1}; is the first line a header?"
    raise BadInput(what, where=source, remedy="Add each to identifier, quasi, facts, sensitive or keep under [roles].")


def _check_references(plan: Sections, found: dict[str, str], source: str) -> None:
    for name, column in plan.columns.items():
        if name not in found:
            raise _no_such_column(name, list(found), source, locate(plan, "columns"))
        for key in column.model_dump(exclude_defaults=True, exclude=None if column.truthful else {"truthful"}):
            allowed = SETTING_ROLES.get(str(column.action) if key == "action" else key, ROLES)
            if found[name] not in allowed and not (name in plan.roles.facts and "facts" in allowed):
                raise plan.refuse(
                    f"columns.{name}.{key}",
                    f"does not apply to a column under {found[name]}.",
                    f"Remove it, or move the column to {' or '.join(allowed)}.",
                )
        other = column.goes_with
        if other and (other == name or not (found.get(other) == "facts" or other in plan.roles.facts)):
            raise plan.refuse(
                f"columns.{name}.goes_with", "names no other fact of this table.", "Put both columns under facts."
            )
    if plan.task and plan.task.target not in found:
        raise _no_such_column(plan.task.target, list(found), source, locate(plan, "task.target"))


def _no_such_column(name: str, header: Sequence[str], source: str, where: str) -> BadInput:
    nearest = "" if _may_be_a_patient(header) else suggest(name, header)
    remedy = nearest or "Check the spelling, and that the header was found (header_line and sheet under [input])."
    return BadInput(f'{source} has no column "{name}".', where=where, remedy=remedy)


def _may_be_a_patient(header: Sequence[str]) -> bool:
    """A first line with a number or a date in it may be data, and then no error may quote it."""
    return any(re.fullmatch(r"[-+]?\d[\d.,:/ -]*", name) for name in header)


def released_columns(plan: TablePlan) -> tuple[str, ...]:
    return (*plan.roles.shared, *plan.released_identifiers, *list_blanked(plan))


def list_blanked(plan: TablePlan) -> tuple[str, ...]:
    """The columns that are there only because a standard has them."""
    return tuple(name for name in plan.roles.identifier if plan.column(name).action == "blank")


def outside_the_rule(plan: TablePlan) -> tuple[str, ...]:
    """The released columns that no rule covers and that someone could know: the kept and the masked."""
    return (*plan.roles.keep, *(name for name in plan.released_identifiers if plan.column(name).action == "mask"))


def named_in(plan: TablePlan) -> list[str]:
    """The columns that are named exactly, and not by a glob."""
    return [name for role in ROLES for name in list_entries(plan.roles, role) if not set(name) & set("*?[")]


def list_knowable(plan: TablePlan) -> tuple[str, ...]:
    """Every released column that is no quasi-identifier or key, whatever the rule takes an attacker to know."""
    return tuple(dict.fromkeys((*plan.roles.facts, *plan.roles.sensitive, *outside_the_rule(plan))))
