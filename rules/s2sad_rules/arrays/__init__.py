"""Array operations that rules share, written once for every array library."""
