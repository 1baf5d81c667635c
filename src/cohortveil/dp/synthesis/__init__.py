"""Synthetic rows: noisy marginals, one graphical model that is fitted to them all, and rows drawn from it."""
