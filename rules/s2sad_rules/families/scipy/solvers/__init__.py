"""SciPy's solvers. Each adapter states its solver's equation to `s2sad_rules.solvers`."""
