"""Lower loop nests to scalar code, and differentiate that code."""
