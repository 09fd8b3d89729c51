"""pandas, followed at its public API. Each call runs as written, and is then given a derivative."""
