"""How the names of researchers are compared."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache

from cohortveil.spec.consent import REFERENCE
from cohortveil.text.notation import NUMBER_BLANKS

_EVERYONE = NUMBER_BLANKS | {"*", "all", "any", "anyone", "anybody", "everyone", "everybody"}
_EVERYONE |= {each + whom for each in ("all", "any", "every") for whom in ("researcher", "researchers", "recipients")}


@lru_cache(maxsize=4096)
def squeeze(name: str) -> str:
    """Without letter case and spaces. A FHIR reference also loses its server and version."""
    match = REFERENCE.fullmatch(name.strip())
    return "".join((f"{match[1]}/{match[2]}" if match else name).casefold().split())


def names_any(listed: str, researchers: Collection[str]) -> bool:
    """Whether a refusal of `listed` is surely one of some of these researchers."""
    return not {*_EVERYONE, *map(squeeze, researchers)}.isdisjoint(map(squeeze, (listed, *_split(listed))))


def is_apart(listed: str, researchers: Collection[str]) -> bool:
    """Whether `listed` is plainly none of these researchers, however misspelt or translated."""
    return all(are_siblings(part, name) or _refer_apart(part, name) for part in _split(listed) for name in researchers)


def are_siblings(one: str, other: str) -> bool:
    """Whether they differ only in a last letter or number that stands alone, as "study A" and "study B" do."""
    one, other = (" ".join(re.split(r"[\s_-]+", text.strip().casefold())) for text in (one, other))
    labels = re.fullmatch(r" [a-z] [a-z]| \d \d", one[-2:] + other[-2:])
    return bool(labels) and one != other and one[:-1] == other[:-1]


def _split(listed: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,|]", listed) if part.strip()] or [listed]


def _refer_apart(one: str, other: str) -> bool:
    """References of two kinds are not apart, as a practitioner may work in the organization."""
    first, second = REFERENCE.fullmatch(one), REFERENCE.fullmatch(other)
    if not first or not second or first[1] != second[1]:
        return False
    ids = first[2].casefold(), second[2].casefold()
    if len({re.sub(r"\d+", "0", each) for each in ids}) == 1:
        return len({re.sub(r"(?<!\d)0+", "", each) for each in ids}) == 2
    return ids[0] not in ids[1] and ids[1] not in ids[0] and SequenceMatcher(None, *ids).ratio() < 0.6
