"""Reverse mode: from a lowered function and its facts to a forward pass and a pullback."""
