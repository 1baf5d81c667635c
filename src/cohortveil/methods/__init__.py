"""The ways to protect a table. A new one is a file and an entry in `METHODS`."""

from typing import Any

from cohortveil.core.errors import BadInput, suggest
from cohortveil.core.spec import Spec, locate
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
METHODS = {method.name: method for method in _ALL}


def method_of(spec: Spec) -> Method[Any]:
    return method_named(spec.method.name, locate(spec, "method.name"))


def method_named(name: str, where: str) -> Method[Any]:
    if name not in METHODS:
        remedy = suggest(name, METHODS) or f"The methods are {', '.join(METHODS)}."
        raise BadInput(f'there is no method "{name}".', where=where, remedy=remedy)
    return METHODS[name]
