"""Partitions of rows, the rules that they must meet, and the kernels that search for good ones."""
