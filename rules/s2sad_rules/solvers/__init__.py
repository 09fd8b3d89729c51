"""Derivatives of what a solver finds, from its equation and not from its steps.

The solver runs untouched, on plain values. For higher derivatives this code is differentiated in
turn, so a derivative that needs another solve gets it by an ordinary call of a solver.
"""
