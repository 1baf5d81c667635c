"""Who can be singled out."""
