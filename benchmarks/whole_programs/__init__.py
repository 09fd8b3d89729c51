"""Whole programs for a GPU. Each `in_` module has a `prepare`, as those of `engines` have."""
