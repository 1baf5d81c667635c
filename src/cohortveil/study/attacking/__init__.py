"""Sets the attacks on a finished release, alone or with earlier ones."""
