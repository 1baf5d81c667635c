"""Runs the same kernels and checks on Spark. Rows stay on its workers; the driver gets counts and figures."""
