"""Rewrite a function in the light of its kinds, until it is plain variables and loops."""
