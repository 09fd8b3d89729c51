"""Whole loop nests as C, forward and reverse.

`interpreter` lowers a region to the scalar code of `code`, `reverse` differentiates that code,
`c_text` prints both, and `kernel` chooses between the result and the region's emitted Python.
"""
