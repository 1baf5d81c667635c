"""Measures a written release. It parses the file itself and shares no logic with the methods."""
