"""The seed that a user may give to any job."""

import numpy as np

from cohortveil.runtime.errors import BadInput


def require_seed(seed: int | None) -> None:
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise BadInput("The seed is not a whole number of 0 or more.", remedy="Give one that is, or leave it out.")
