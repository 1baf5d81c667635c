"""Files and frames, read as text."""
