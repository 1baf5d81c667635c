"""How cells, ids, figures and counts of patients are spelt. The methods and the checker share it."""
