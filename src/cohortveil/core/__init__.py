"""The spec, errors and result types. Nothing here reads a table."""
