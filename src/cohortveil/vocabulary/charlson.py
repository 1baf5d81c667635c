"""Charlson's comorbidity index, by the coding of Quan et al., "Coding algorithms for defining comorbidities in ICD-9-CM
and ICD-10 administrative data"."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Ints, rank_labels
from cohortveil.spec.columns import Derived

CATEGORIES = ("healthy", "mild", "moderate", "severe")
_LEAST_SCORES = (1, 3, 5)


class Condition(NamedTuple):
    weights: tuple[int, int]
    """Those of 1987 and of 2011."""
    icd9: str
    """The starts of its codes, without dots. A dash gives a run of them."""
    icd10: str


CONDITIONS = {
    "myocardial infarction": Condition((1, 0), "410 412", "I21 I22 I252"),
    "heart failure": Condition(
        (1, 2),
        "39891 40201 40211 40291 40401 40403 40411 40413 40491 40493 4254-4259 428",
        "I099 I110 I130 I132 I255 I420 I425-I429 I43 I50 P290",
    ),
    "peripheral vascular disease": Condition(
        (1, 0),
        "0930 4373 440 441 4431-4439 4471 5571 5579 V434",
        "I70 I71 I731 I738 I739 I771 I790 I792 K551 K558 K559 Z958 Z959",
    ),
    "cerebrovascular disease": Condition((1, 0), "36234 430-438", "G45 G46 H340 I60-I69"),
    "dementia": Condition((1, 2), "290 2941 3312", "F00-F03 F051 G30 G311"),
    "chronic lung disease": Condition(
        (1, 1), "4168 4169 490-505 5064 5081 5088", "I278 I279 J40-J47 J60-J67 J684 J701 J703"
    ),
    "rheumatic disease": Condition((1, 1), "4465 7100-7104 7140-7142 7148 725", "M05 M06 M315 M32-M34 M351 M353 M360"),
    "peptic ulcer": Condition((1, 0), "531-534", "K25-K28"),
    "mild liver disease": Condition(
        (1, 2),
        "07022 07023 07032 07033 07044 07054 0706 0709 570 571 5733 5734 5738 5739 V427",
        "B18 K700-K703 K709 K713-K715 K717 K73 K74 K760 K762-K764 K768 K769 Z944",
    ),
    "diabetes": Condition(
        (1, 0), "2500-2503 2508 2509", " ".join(f"E1{kind}{form}" for kind in "01234" for form in "01689")
    ),
    "diabetes with complications": Condition(
        (2, 1), "2504-2507", " ".join(f"E1{kind}{form}" for kind in "01234" for form in "23457")
    ),
    "paralysis": Condition((2, 2), "3341 342 343 3440-3446 3449", "G041 G114 G801 G802 G81 G82 G830-G834 G839"),
    "kidney disease": Condition(
        (2, 1),
        "40301 40311 40391 40402 40403 40412 40413 40492 40493 582 5830-5837 585 586 5880 V420 V451 V56",
        "I120 I131 N032-N037 N052-N057 N18 N19 N250 Z490-Z492 Z940 Z992",
    ),
    "cancer": Condition(
        (2, 2), "140-172 174-195 200-208 2386", "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C76 C81-C85 C88 C90-C97"
    ),
    "worse liver disease": Condition(
        (3, 4), "4560-4562 5722-5728", "I850 I859 I864 I982 K704 K711 K721 K729 K765-K767"
    ),
    "metastasis": Condition((6, 6), "196-199", "C77-C80"),
    "AIDS": Condition((6, 4), "042-044", "B20-B22 B24"),
}
_CANCELLED_BY = {
    "mild liver disease": "worse liver disease",
    "diabetes": "diabetes with complications",
    "cancer": "metastasis",
}


def charlson(diagnoses: list[pl.Series], settings: Derived) -> pl.Series:
    """Each row's score, or its category. A condition counts once, however many of the row's codes show it."""
    found = {name: np.zeros(len(diagnoses[0]), bool) for name in CONDITIONS}
    for cells in diagnoses:
        codes = cells.unique()
        places, plain = rank_labels(cells, codes), [_plain(code) for code in codes]
        for name in CONDITIONS:
            found[name] |= np.array([code.startswith(prefixes(name, settings.system)) for code in plain])[places]
    for mild, worse in _CANCELLED_BY.items():
        found[mild] &= ~found[worse]
    scores: Ints = np.sum([has * CONDITIONS[name].weights[settings.weights == 2011] for name, has in found.items()], 0)
    if settings.gives == "score":
        return pl.Series(scores).cast(pl.String)
    return pl.Series(CATEGORIES).gather(np.searchsorted(_LEAST_SCORES, scores, side="right"))


@cache
def prefixes(condition: str, system: str) -> tuple[str, ...]:
    found = []
    for run in getattr(CONDITIONS[condition], system).split():
        first, _, last = run.partition("-")
        letter = first.rstrip("0123456789")
        numbers = range(int(first[len(letter) :]), int((last or first)[len(letter) :]) + 1)
        found += [letter + str(number).zfill(len(first) - len(letter)) for number in numbers]
    return tuple(found)


def _plain(code: str) -> str:
    """An ICD-9 code may have lost its leading zeros."""
    stem, _, rest = code.strip().upper().partition(".")
    return (stem.zfill(3) if re.fullmatch(r"\d+", stem) else stem) + rest
