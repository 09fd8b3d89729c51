"""Lower array expressions to passes over their elements."""
