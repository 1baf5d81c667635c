"""Reads a source's text against the plan, as a cohort."""
