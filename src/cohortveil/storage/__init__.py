"""Bytes and text, in memory and on disk."""
