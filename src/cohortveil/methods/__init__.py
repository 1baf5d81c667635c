"""The ways to protect a table. A new one is a file, named here or by an entry point in the group below."""

from importlib.metadata import entry_points
from typing import Any

from cohortveil.guarantees.base import Guarantee
from cohortveil.guarantees.results import Verdict
from cohortveil.methods.anatomy import ANATOMY
from cohortveil.methods.base import Method
from cohortveil.methods.cell_suppression import CELL_SUPPRESSION
from cohortveil.methods.cluster import CLUSTER
from cohortveil.methods.hybrid import HYBRID
from cohortveil.methods.laplace import LAPLACE
from cohortveil.methods.lattice import LATTICE
from cohortveil.methods.mdav import MDAV
from cohortveil.methods.mo_obam import MO_OBAM
from cohortveil.methods.mondrian import MONDRIAN
from cohortveil.methods.noise import NOISE
from cohortveil.methods.safe_harbor import SAFE_HARBOR
from cohortveil.methods.sample_k import SAMPLE_K
from cohortveil.methods.synthetic import SYNTHETIC
from cohortveil.methods.zheng import ZHENG
from cohortveil.runtime import BadInput, suggest
from cohortveil.spec import Sections, TablePlan, locate

_ALL: tuple[Method[Any], ...] = (
    CLUSTER,
    MDAV,
    ZHENG,
    MO_OBAM,
    LATTICE,
    MONDRIAN,
    CELL_SUPPRESSION,
    ANATOMY,
    NOISE,
    SAFE_HARBOR,
    LAPLACE,
    HYBRID,
    SAMPLE_K,
    SYNTHETIC,
)
_ADDED = (point.load() for point in entry_points(group="cohortveil.methods"))
METHODS: dict[str, Method[Any]] = {method.name: method for method in _ALL}
METHODS |= {method.name: method for method in _ADDED if method.name not in METHODS}


def method_of(plan: Sections) -> Method[Any]:
    return method_named(plan.method.name, locate(plan, "method.name"))


def method_named(name: str, where: str) -> Method[Any]:
    if name not in METHODS:
        remedy = suggest(name, METHODS) or f"The methods are {', '.join(METHODS)}."
        raise BadInput(f'there is no method "{name}".', where=where, remedy=remedy)
    return METHODS[name]


def guarantee_of(plan: TablePlan) -> Guarantee:
    """What a release would really promise, by a plan with every column named. Only a release needs a known method."""
    own = METHODS.get(plan.method.name, CLUSTER).guarantee
    return own if own.is_earned(plan) else own.fallback or own


def guarantee_given(method: str, verdict: Verdict) -> Guarantee:
    """The one behind a recorded verdict."""
    own = method_named(method, "the summary").guarantee
    return own if own.kind == verdict.kind else own.fallback or own
