"""Thresholds that others have used. They are precedents, not law."""

from dataclasses import dataclass
from typing import Any, Literal

THRESHOLDS = ("0.05", "0.075", "0.1")
"""Wei's limits on a row's chance of being linked to its person."""
HOMOGENEITY = "homogeneity"
PresetName = Literal["public", "agreement"]


@dataclass(frozen=True)
class Preset:
    k: int
    knows: int
    title: str
    assumes: str
    source: str


PRESETS: dict[str, Preset] = {
    "public": Preset(
        11,
        2,
        "Public release",
        "Anyone can get the file, and someone will try to identify a patient.",
        "The US Centers for Medicare & Medicaid Services' Cell Size Suppression Policy allows no cell of 1 to 10 in "
        "published output. Health Canada's guidance on the Public Release of Clinical Information encourages a risk "
        "threshold of 0.09, and equates it with a cell of 11 patients.",
    ),
    "agreement": Preset(
        5,
        1,
        "Under an agreement",
        "A known recipient is bound not to identify anyone or pass the file on, and keeps it secure.",
        'El Emam, "Guide to the De-Identification of Personal Health Information" (Cell Size Precedents), reports 5 '
        "as custodians' customary cell size, and 11 or 20 for public release. Keeping 5 for a bound recipient is our "
        "reading.",
    ),
}


def with_preset(privacy: Any) -> Any:
    """A [privacy] table with its preset's k, unless it has its own."""
    name = privacy.get("preset") if isinstance(privacy, dict) else None
    return {"k": PRESETS[name].k, **privacy} if isinstance(name, str) and name in PRESETS else privacy
