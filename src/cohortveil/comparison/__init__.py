"""Methods and settings side by side: risk, loss and the researcher's models, after Wei et al."""
