"""Clinical knowledge: codes, their hierarchies, and what identifies a patient."""
