"""Which purposes include which. The codes are HL7's PurposeOfUse and DUO's; other words stand for themselves alone."""

import re
from functools import lru_cache

from cohortveil.consent import duo
from cohortveil.consent.names import are_siblings
from cohortveil.text.notation import fold_label

RESEARCH = "HRESCH"

_NARROWER = {
    "*": "hmarkt hoperat hpaymt hresch patrqt pubhlth treat",
    "hoperat": "caremgt donat fraud gov haccred hcompl hdecd hdirect hdm hlegal houtcoms hprgrp hqualimp hsysadmin "
    "memadmin milcdm patadmin patsfty perfmsr recordmgt sysdev train",
    "hsysadmin": "labeling metamgt",
    "sysdev": "htest",
    "hpaymt": "clmattch covauth coverage remitadv",
    "coverage": "eligdtrm eligver enrollm mildcrg",
    "hresch": "hmb poarch",
    "hmb": "biorch clintrch dsrch transrch",
    "clintrch": "clintrchnpc clintrchpc preclintrch",
    "patrqt": "famrqt pwatrny supnwk",
    "pubhlth": "disaster threat",
    "treat": "clintrl coc etreat pophlth",
    "etreat": "btg ertreat",
}
_BROADER = {code: broader for broader, codes in _NARROWER.items() for code in codes.split()}
_SYNONYMS = {"research": "hresch", "gru": "hresch", "ds": "dsrch", "poa": "poarch"}
_SYNONYMS |= dict.fromkeys(("all", "any", "purposeofuse", "nres"), "*")
_IN_PLAIN_WORDS = {
    "hmarkt": "marketing, advertising, advertisements, ads, promotion, sales, newsletter, newsletters, werbung",
    "treat": "treatment, care, resuscitation, surgery, behandlung",
    "hpaymt": "payment, billing, insurance, abrechnung",
    "hoperat": "operations",
    "hqualimp": "quality improvement",
    "train": "teaching, education",
    "donat": "organ donation",
    "pubhlth": "public health",
    "fundraising": "fundraising",
    "recontact": "recontact, re contact, contact",
}
_PLAIN_NAMES = {name: code for code, names in _IN_PLAIN_WORDS.items() for name in names.split(", ")}
_SCIENTIFIC = re.compile(
    r"stud(y|ies|ien?)|trials?|cohort|biobank|registry|scien(ce|tific)|analysis|\w*forschung|recherche|onderzoek"
)
"""Words that make research of a release's purpose."""
_FILLERS = re.compile(
    r"\b(all|any|(data )?for|of|the|my|uses?|purposes?|direct|e ?mails?|calls|communications?|clinical|patient)\b"
)
"""Words that turn no known purpose into another."""
_SWEEPING = frozenset(
    re.findall(
        r"\w+",
        "all any every each everything anything whatever whatsoever general blanket full total global purpose purposes "
        "use uses usage kind kinds data information sharing share disclosure release processing secondary further "
        "future consent withdrawn withdrawal revoked opt out optout no of for and or at my the",
    )
)
"""Words that narrow no purpose."""
_EXCEPTING = frozenset({"except", "but", "only", "other", "others", "non", "not", "besides", "outside", "beyond"})


@lru_cache(maxsize=4096)
def _parse(purpose: str) -> tuple[str, frozenset[str]]:
    """The purpose's name, and the DUO modifiers that go with it, as in HMB-IRB-NPU."""
    words = re.findall(r"[^\s_:;,|/+-]+", duo.shorten_ids(fold_label(purpose).removesuffix(".")))
    rest = [word for word in words if not duo.is_modifier(word)]
    if rest and rest[0] != "ds" and " ".join(rest) not in {*_BROADER, *_SYNONYMS, *duo.LABELS}:
        rest = words  # In free text, "is" and "US" are no modifiers.
    name = " ".join(rest or words)
    name = duo.LABELS.get(name, name)
    return _SYNONYMS.get(name, name), frozenset(words) - frozenset(rest)


@lru_cache(maxsize=4096)
def _lineage(purpose: str) -> tuple[str, ...]:
    """The purpose and each broader one. A permit for an unnamed disease does not include a named one."""
    name = _parse(purpose)[0]
    broader = _BROADER.get(name, "hmb" if name.startswith("ds ") else "*")
    return (name,) if name == "*" else (name, *_lineage(broader))


def modifiers(purpose: str) -> frozenset[str]:
    return _parse(purpose)[1]


def is_code(purpose: str) -> bool:
    return _lineage(purpose)[0] in _BROADER or "hmb" in _lineage(purpose)


def includes(broader: str, purpose: str) -> bool:
    return _lineage(broader)[0] in _lineage(purpose)


@lru_cache(maxsize=4096)
def may_be_research(purpose: str) -> bool:
    """Whether it is free text that has no place among the other codes."""
    return not is_code(purpose) and all(includes(RESEARCH, code) for code in _codes_of(purpose))


@lru_cache(maxsize=4096)
def touches(listed: str, purpose: str) -> bool:
    """Whether a refusal of `listed` is one of `purpose`, as "cancer research" and "research" are of each other."""
    ours, theirs = set(_words(purpose)), set(_words(listed))
    if ours <= theirs or theirs - _SWEEPING <= ours or theirs & _EXCEPTING:
        return True
    parts = (listed, *filter(None, map(_code_named, theirs)))
    return any(includes(a, b) or includes(b, a) for a in parts for b in (purpose, *_codes_of(purpose)))


@lru_cache(maxsize=4096)
def is_apart(listed: str, purpose: str) -> bool:
    """Whether both are known, and plainly differ. "reserach" is not known, and a trial may be biomedical research."""
    parts = [part for part in re.split(r"[;,/|&+]|\b(?:and|or)\b", duo.shorten_ids(fold_label(listed))) if part.strip()]
    theirs = [_code_named(_FILLERS.sub("", " ".join(_words(part)))) for part in parts]
    ours = _codes_of(purpose)
    known = ours and theirs and all(a and not _overlap(a, b) for a in theirs for b in ours)
    return bool(known) or are_siblings(listed, purpose)


def _overlap(one: str, other: str) -> bool:
    medical = [includes("hmb", code) or includes(code, "hmb") or includes("clintrl", code) for code in (one, other)]
    return includes(one, other) or includes(other, one) or all(medical)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", duo.shorten_ids(fold_label(text)))


def _code_named(text: str) -> str | None:
    return text if is_code(text) else _PLAIN_NAMES.get(_lineage(text)[0])


def _codes_of(purpose: str) -> list[str]:
    """The codes under which a release's purpose falls, in whole or in part."""
    if whole := _code_named(purpose):
        return [whole]
    codes = [RESEARCH if _SCIENTIFIC.fullmatch(word) else _code_named(word) for word in _words(purpose)]
    # In "treatment outcomes study", treatment is what is studied. In "marketing study", marketing may be the aim.
    research = [code for code in codes if code and includes(RESEARCH, code)]
    return research + [code for code in codes if code == "hmarkt"] if research else []
