"""The version of cohortveil, which its evidence records."""

VERSION = "0.1.0"
