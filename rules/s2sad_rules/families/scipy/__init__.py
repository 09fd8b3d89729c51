"""Rules for SciPy, which `cupyx.scipy` shares."""
