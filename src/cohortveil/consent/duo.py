"""GA4GH's Data Use Ontology: a permission says what data may be used for, and a modifier restricts that."""

import re

_PERMISSIONS = {4: "nres", 42: "gru", 6: "hmb", 7: "ds", 11: "poa"}
_MODIFIERS = {
    **{12: "rs", 15: "nmds", 16: "gso", 18: "npuncu", 19: "pub", 20: "col", 21: "irb", 22: "gs", 24: "mor", 25: "ts"},
    **{26: "us", 27: "ps", 28: "is", 29: "rtn", 43: "cc", 44: "npoa", 45: "npu", 46: "ncu"},
}
PERMISSIONS = frozenset(_PERMISSIONS.values())
MODIFIERS = frozenset(_MODIFIERS.values())
LABELS = {
    "no restriction": "nres",
    "general research use": "gru",
    "health or medical or biomedical research": "hmb",
    "disease specific research": "ds",
    "population origins or ancestry research only": "poa",
}
_ID = re.compile(r"(?:https?://purl\.obolibrary\.org/obo/)?duo[:_](\d{7,8})\b", re.IGNORECASE)


def shorten_ids(text: str) -> str:
    """DUO:0000042 becomes gru. An id that is not known here becomes one word that `is_modifier`."""
    return _ID.sub(lambda found: (_PERMISSIONS | _MODIFIERS).get(int(found[1]), f"duo{found[1]}"), text)


def is_modifier(word: str) -> bool:
    return word in MODIFIERS or bool(re.fullmatch(r"duo\d+", word))


def is_term(shorthand: str) -> bool:
    return shorthand.lower() in PERMISSIONS or is_modifier(shorthand.lower()) or shorthand.startswith("DS ")
