"""Share patient tables safely: measure who can be singled out, release with the least damage, check the file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cohortveil.runtime import VERSION, Result

__version__ = VERSION

if TYPE_CHECKING:
    from cohortveil.attacks.results import Attacks as Attacks
    from cohortveil.check.results import Verification as Verification
    from cohortveil.cohort import Table as Table
    from cohortveil.comparison.results import Comparison as Comparison
    from cohortveil.dp.results import Answer as Answer
    from cohortveil.jobs.assess import assess as assess
    from cohortveil.jobs.attack import attack as attack
    from cohortveil.jobs.compare import compare as compare
    from cohortveil.jobs.consent import score_consent as score_consent
    from cohortveil.jobs.infer import infer as infer
    from cohortveil.jobs.init import init as init
    from cohortveil.jobs.microaggregator import Microaggregator as Microaggregator
    from cohortveil.jobs.query import query as query
    from cohortveil.jobs.read import read as read
    from cohortveil.jobs.release import anonymize as anonymize
    from cohortveil.jobs.release import release as release
    from cohortveil.jobs.sign import sign as sign
    from cohortveil.jobs.verify import verify as verify
    from cohortveil.jobs.withdrawn import find_releases as find_releases
    from cohortveil.proposal.results import Proposal as Proposal
    from cohortveil.releases.release import Release as Release
    from cohortveil.risk.results import Assessment as Assessment
    from cohortveil.runtime import BadInput as BadInput
    from cohortveil.runtime import CohortveilError as CohortveilError
    from cohortveil.runtime import RuleNotMet as RuleNotMet
    from cohortveil.spec.spec import Spec as Spec

_HOMES = {
    "Attacks": "attacks.results",
    "Verification": "check.results",
    "Table": "cohort.table",
    "Comparison": "comparison.results",
    "Answer": "dp.results",
    "assess": "jobs.assess",
    "attack": "jobs.attack",
    "compare": "jobs.compare",
    "score_consent": "jobs.consent",
    "infer": "jobs.infer",
    "init": "jobs.init",
    "Microaggregator": "jobs.microaggregator",
    "query": "jobs.query",
    "read": "jobs.read",
    "anonymize": "jobs.release",
    "release": "jobs.release",
    "sign": "jobs.sign",
    "verify": "jobs.verify",
    "find_releases": "jobs.withdrawn",
    "Proposal": "proposal.results",
    "Release": "releases.release",
    "Assessment": "risk.results",
    "BadInput": "runtime.errors",
    "CohortveilError": "runtime.errors",
    "RuleNotMet": "runtime.errors",
    "Spec": "spec.spec",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `--help` imports none of the heavy libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'cohortveil' has no attribute {name!r}")
    return getattr(import_module(f"cohortveil.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _display(result: Result) -> str | None:
    from cohortveil.report.notebook import render

    return render(result)


Result.display = _display
