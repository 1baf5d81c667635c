"""evidence/attacks.html."""

from cohortveil.core.attacks import Attacks
from cohortveil.core.spec import Spec
from cohortveil.report import attack_findings as findings
from cohortveil.report.pages import page


def render(spec: Spec, found: Attacks) -> str:
    return page("attacks.html", spec=spec, found=found, ordered=findings.leaks_first(found), say=findings)
