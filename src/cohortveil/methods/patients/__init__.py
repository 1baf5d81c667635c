"""Protects whole patients: their classes, how many rows they have in each table, and all their facts."""
