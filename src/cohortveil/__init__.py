"""Share patient tables safely: measure who can be singled out, release with the least damage, check the file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cohortveil.core.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from cohortveil.core.answers import Answer
    from cohortveil.core.attacks import Attacks
    from cohortveil.core.comparison import Comparison
    from cohortveil.core.errors import BadInput, CohortveilError, RuleNotMet
    from cohortveil.core.proposal import Proposal
    from cohortveil.core.results import Assessment, Verification
    from cohortveil.core.spec import Spec
    from cohortveil.study.attacking.attack import attack
    from cohortveil.study.comparing import compare
    from cohortveil.study.finished.inference import infer
    from cohortveil.study.finished.signing import sign
    from cohortveil.study.finished.verification import verify
    from cohortveil.study.finished.withdrawal import find_releases
    from cohortveil.study.inputs import assess, read
    from cohortveil.study.proposing import init
    from cohortveil.study.queries import query
    from cohortveil.study.releasing.released import Release
    from cohortveil.study.releasing.releases import anonymize, release
    from cohortveil.study.scores import score_consent
    from cohortveil.study.transformer import Microaggregator
    from cohortveil.table.table import Table

__all__ = [
    "Answer",
    "Assessment",
    "Attacks",
    "BadInput",
    "CohortveilError",
    "Comparison",
    "Microaggregator",
    "Proposal",
    "Release",
    "RuleNotMet",
    "Spec",
    "Table",
    "Verification",
    "anonymize",
    "assess",
    "attack",
    "compare",
    "find_releases",
    "infer",
    "init",
    "query",
    "read",
    "release",
    "score_consent",
    "sign",
    "verify",
]

_HOMES = {
    "core.answers": ("Answer",),
    "core.attacks": ("Attacks",),
    "core.comparison": ("Comparison",),
    "core.errors": ("BadInput", "CohortveilError", "RuleNotMet"),
    "core.proposal": ("Proposal",),
    "core.results": ("Assessment", "Verification"),
    "core.spec": ("Spec",),
    "study.attacking.attack": ("attack",),
    "study.comparing": ("compare",),
    "study.finished.inference": ("infer",),
    "study.inputs": ("assess", "read"),
    "study.queries": ("query",),
    "study.proposing": ("init",),
    "study.releasing.released": ("Release",),
    "study.releasing.releases": ("anonymize", "release"),
    "study.scores": ("score_consent",),
    "study.finished.signing": ("sign",),
    "study.transformer": ("Microaggregator",),
    "study.finished.verification": ("verify",),
    "study.finished.withdrawal": ("find_releases",),
    "table.table": ("Table",),
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `--help` imports none of the heavy libraries."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"cohortveil.{home}"), name)
    raise AttributeError(f"module 'cohortveil' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
