"""Puts results into words and pages."""
