"""Trains the network with DP-SGD. Opacus clips, draws the noise and keeps the accounts."""

import secrets
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from cohortveil.cohort import Floats
from cohortveil.runtime import BadInput
from cohortveil.utility.encode import Matrix

_ORDERS = [*range(2, 65), 96, 128, 192, 256, 384, 512, 768, 1024]  # The high ones let a small epsilon be priced.
_EPOCHS, _STEPS_AN_EPOCH = 4, 25
_CLIP, _LEARNING_RATE, _MOST_NOISE = 1.0, 0.01, 1e5


def spent(rate: float, noise: float, steps: int, delta: float) -> float:
    """The epsilon of so many steps, each on that share of the rows."""
    from opacus.accountants import RDPAccountant

    accountant = RDPAccountant()
    accountant.history = [(noise, rate, steps)]
    return float(accountant.get_epsilon(delta, alphas=_ORDERS))


@cache
def noise_for(epsilon: float, delta: float) -> float:
    from opacus.accountants.utils import get_noise_multiplier

    if spent(1 / _STEPS_AN_EPOCH, _MOST_NOISE, _EPOCHS * _STEPS_AN_EPOCH, delta) > epsilon:
        raise BadInput("The accountant cannot vouch for so small an epsilon at this delta.")
    return get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=delta,
        sample_rate=1 / _STEPS_AN_EPOCH,
        steps=_EPOCHS * _STEPS_AN_EPOCH,
        epsilon_tolerance=epsilon / 100,
        alphas=_ORDERS,
    )


def train_privately(
    inputs: Matrix, cases: Floats, layers: Sequence[int], epsilon: float, delta: float, balanced: bool
) -> Any:
    """A function from inputs to the chances of the two outcomes. Each row must be another person's.

    SMOTE would spread one person over many rows, so `balanced` lightens the commoner outcome's loss instead.
    """
    import torch
    from opacus import GradSampleModule
    from opacus.optimizers import DPOptimizer

    sizes = [inputs.shape[1], *layers]
    hidden = [part for wide, narrow in pairwise(sizes) for part in (torch.nn.Linear(wide, narrow), torch.nn.ReLU())]
    network = GradSampleModule(torch.nn.Sequential(*hidden, torch.nn.Linear(sizes[-1], 1)), loss_reduction="sum")
    chance, rate = torch.Generator().manual_seed(secrets.randbits(63)), 1 / _STEPS_AN_EPOCH
    # Adam takes no notice of the gradient's scale, so the noisy sum needs no dividing.
    optimizer = DPOptimizer(
        torch.optim.Adam(network.parameters(), _LEARNING_RATE),
        noise_multiplier=noise_for(epsilon, delta),
        max_grad_norm=_CLIP,
        expected_batch_size=None,
        loss_reduction="sum",
        generator=chance,
    )
    shares = np.bincount(cases.astype(np.int64), minlength=2)
    weights = shares.min() / shares[cases.astype(np.int64)] if balanced else np.ones(len(cases))
    rows, outcome, weight = (torch.tensor(part, dtype=torch.float32) for part in (inputs, cases, weights))
    for _ in range(_EPOCHS * _STEPS_AN_EPOCH):
        batch = torch.rand(len(rows), generator=chance) < rate
        optimizer.zero_grad()
        logits = network(rows[batch]).squeeze(1)
        torch.nn.functional.binary_cross_entropy_with_logits(
            logits, outcome[batch], weight[batch], reduction="sum"
        ).backward()
        optimizer.step()
    network.eval()

    def predict(asked: Matrix) -> Floats:
        with torch.no_grad():
            chances = torch.sigmoid(network(torch.tensor(asked)).double()).numpy()
        return np.hstack([1 - chances, chances])

    return predict
