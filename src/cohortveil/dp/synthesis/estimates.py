"""Makes sense of noisy counts. Nothing here sees the data, so nothing here costs any privacy."""

import numpy as np

from cohortveil.cohort import Floats, Ints

_RATIOS = np.r_[0, 2.0 ** np.arange(-10, 10.5, 0.5)]
_SPREAD = 0.2
_ROUNDS = 30
_FLOOR = 1e-9


def denoise(noisy: Ints, expected: Floats, sigma: float) -> Floats:
    """Each count's posterior mean, by empirical Bayes.

    A count is taken to be its expected value times a ratio, and how common each ratio is comes from the table itself.
    So a sparse table gets its zeros back, and a weak signal leaves the expectation as it was.
    """
    means = expected.reshape(-1, 1) * _RATIOS
    prior, gaps = (_SPREAD * means) ** 2, noisy.reshape(-1, 1) - means
    spread = prior + sigma**2
    fit = -(gaps**2 / spread + np.log(spread)) / 2
    likelihood = np.exp(fit - fit.max(axis=1, keepdims=True))
    weights = np.ones(len(_RATIOS))
    for _ in range(_ROUNDS):
        weights = weights * (likelihood.T @ (1 / (likelihood @ weights))) + _FLOOR
    posterior = likelihood * weights
    estimate = (posterior * np.maximum(means + gaps * prior / spread, 0)).sum(axis=1) / posterior.sum(axis=1)
    return estimate.reshape(noisy.shape) + _FLOOR


def merge_runs(counts: Floats, least: float, most: int) -> Ints:
    """A group for each cell: neighbours merge until there are at most `most` groups, of at least `least` each."""
    sizes, lengths = list(counts), [1] * len(counts)
    while len(sizes) > 1 and (len(sizes) > most or min(sizes) < least):
        pairs = np.add(sizes[:-1], sizes[1:])
        if len(sizes) <= most:
            pairs[np.minimum(sizes[:-1], sizes[1:]) >= least] = np.inf
        at = int(pairs.argmin())
        sizes[at : at + 2], lengths[at : at + 2] = [pairs[at]], [lengths[at] + lengths[at + 1]]
    return np.repeat(np.arange(len(sizes)), lengths)


def pool_labels(counts: Floats, least: float, most: int, families: Ints | None = None) -> Ints:
    """A group for each cell: its own for the `most` largest that have `least`, and one for all the rest.

    With `families`, the rest are pooled by family, as far as the same two limits allow.
    """
    own = (counts >= least) & (np.argsort(np.argsort(-counts)) < most)
    pools = (
        0
        if families is None
        else pool_labels(np.bincount(families, counts * ~own).astype(float), least, most)[families]
    )
    return renumber(np.where(own, np.arange(len(counts)), len(counts) + pools))


def renumber(labels: Ints) -> Ints:
    return np.unique(labels, return_inverse=True)[1]
