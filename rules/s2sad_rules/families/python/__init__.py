"""Rules for Python's own numbers and its standard library."""
