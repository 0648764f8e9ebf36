"""Random valid graphs, each with its expected results from NumPy."""
