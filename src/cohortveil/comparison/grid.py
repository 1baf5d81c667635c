"""The methods and settings that a comparison tries."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from cohortveil.comparison.facts import keep_all_facts
from cohortveil.comparison.results import ORIGINAL
from cohortveil.guarantees.differential import NOISED_CELLS
from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.methods import METHODS, method_named, method_of
from cohortveil.methods.base import Method
from cohortveil.runtime import Record
from cohortveil.spec import THRESHOLDS, MethodSpec, Plan, Privacy, Sections, locate
from cohortveil.spec.spec import Spec
from cohortveil.spec.task import Compare
from cohortveil.spec.thresholds import HOMOGENEITY

_KS = (5, 10, 15, 20)
_KNOWS = (1, 2)
_EPSILONS = (0.1, 0.5, 1.0)
_PROTECTIONS = ("sample", "permute")


class Setting(Record):
    name: str
    spec: Spec | None = None
    """What `release` would be given; None for the original."""
    as_strict: bool = False
    """Whether its rule implies the one that the steward asked for."""
    without: tuple[str, ...] = ()
    """The kinds of vulnerable rows that it is also tried without."""

    @property
    def method(self) -> str:
        return self.spec.method.name if self.spec else "none"

    def name_without(self, kind: str) -> str:
        """No kind gives the setting's own name."""
        return f"{self.name}{' FA' if self.spec else ''}-NV {kind}" if kind else self.name


def list_settings(spec: Spec, thorough: bool) -> list[Setting]:
    """The original comes first. Raises `BadInput` for a method or an option that does not exist."""
    asked, own = spec.compare, method_of(spec)
    for key, names in (("methods", asked.methods or ()), ("options", asked.options)):
        for name in names:
            method_named(name, locate(spec, f"compare.{key}"))
    if asked.knows and not spec.has_facts:
        raise spec.refuse("compare.knows", "needs a column under facts.", "Give it that, or remove this key.")
    methods = [METHODS[name] for name in dict.fromkeys(asked.methods or ())] or [
        method for method in METHODS.values() if _suits(method, spec) or (method is own and not own.unmet(spec))
    ]
    vulnerable = asked.without_vulnerable or ("all" if thorough else "lowest-k")
    sensitive = bool(spec.roles.sensitive) or any(table.roles.sensitive for table in spec.tables.values())
    kinds = () if vulnerable == "none" else (*THRESHOLDS, *[HOMOGENEITY] * sensitive)
    found = [Setting(ORIGINAL, without=kinds)]
    for method in methods:
        for at, tried in enumerate(_specs(spec, method, thorough)):
            numbers = {"k": tried.privacy.k, "knows": tried.knows, "epsilon": tried.privacy.epsilon}
            name = " ".join([method.name, *(f"{key}={value:.12g}" for key, value in numbers.items() if value)])
            without = kinds if tried.privacy.k and (vulnerable == "all" or not at) else ()
            found.append(Setting(name, tried, _as_strict(tried, method, spec), without))
    if asked.sweep and not asked.dp_sgd and not any(each.spec and each.spec.privacy.epsilon for each in found):
        raise spec.refuse(
            "compare.sweep",
            "needs a method with an epsilon.",
            "Set epsilon under [privacy], or name such a method under compare.methods.",
        )
    return found


def _suits(method: Method[Any], spec: Spec) -> bool:
    """It enforces the spec's whole rule, and needs nothing else but a k."""
    if spec.tables and not method.guarantee.spans_tables:
        return False
    return not method.unmet(spec) and (
        method.needs in spec.privacy.rules or (method.needs == "k" and method.guarantee.kind == wanted_kind(spec))
    )


def wanted_kind(spec: Sections) -> str:
    """The kind of guarantee that the steward asks for. One of another kind is no substitute, whatever its numbers."""
    own, privacy = method_of(spec), spec.privacy
    if not own.unmet(spec) and (own.guarantee.counts_apply or own.guarantee.formal):
        return own.guarantee.kind
    return (NOISED_CELLS if privacy.epsilon and not privacy.k else K_ANONYMITY).kind


def _protections(spec: Spec) -> dict[str, Any]:
    return {key: value for key, value in (spec.method.model_extra or {}).items() if key in _PROTECTIONS and value}


def _specs(spec: Spec, method: Method[Any], thorough: bool) -> Iterator[Spec]:
    """A method that is asked for by name is tried under as much of the rule as it can enforce."""
    asked, privacy = spec.compare, spec.privacy
    rule = privacy.values_without(method.unmet(spec))
    own = {key: value for key, value in _protections(spec).items() if key in method.options.model_fields}
    own |= (spec.method.model_extra or {}) if method is method_of(spec) else {}
    light = {} if thorough or method is method_of(spec) else dict(method.light)
    options = light | own | asked.options.get(method.name, {})
    ks = [*_values(asked.k, _KS, privacy.k)] if "k" in (method.needs, method.needs_too) else [rule.get("k")]
    epsilons: list[float | None] = [*list_epsilons(spec)] if "epsilon" in method.meets else [None]
    protects_facts = spec.has_facts and "facts" in method.meets
    rules = _with_knows(spec, ks) if protects_facts else [(k, None) for k in ks]
    for (k, knows), epsilon in product(rules, epsilons):
        tried = spec.replace(
            privacy=Privacy.model_validate(rule | {"k": k, "knows": knows, "epsilon": epsilon}),
            method=MethodSpec.model_validate(options | {"name": method.name}),
            compare=Compare(),
        )
        if "facts" in method.unmet(spec):
            tried = keep_all_facts(tried)
        if method.name in (spec.method.name, *(asked.methods or ()), *asked.options):
            method.accept(Plan.of(tried).first)
        yield tried


def _with_knows(spec: Spec, ks: Sequence[float | None]) -> Sequence[tuple[float | None, float | None]]:
    """Facts are costly to protect, so the default grid varies k and `knows` one at a time."""
    asked, own = spec.compare, spec.privacy.k or _KS[0]
    pairs = product(ks, _values(asked.knows, _KNOWS, spec.knows))
    return [(k, knows) for k, knows in pairs if asked.k or asked.knows or k == own or knows == spec.knows]


def list_epsilons(spec: Sections) -> list[float]:
    return _values(spec.compare.epsilon, _EPSILONS, spec.privacy.epsilon)


def _values(asked: tuple[float, ...] | None, usual: tuple[float, ...], own: float | None) -> list[float]:
    return sorted({*(asked or (*usual, own or usual[0]))})


def _as_strict(tried: Spec, method: Method[Any], spec: Spec) -> bool:
    wanted, given = spec.privacy, tried.privacy
    return (
        not method.unmet(spec)
        and _protections(spec).items() <= _protections(tried).items()
        and (given.k or 1) >= (wanted.k or 1)
        and tried.knows >= spec.knows
        and (not wanted.epsilon or (given.epsilon or 0) <= wanted.epsilon)
    )
