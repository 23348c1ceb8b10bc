"""Solvers for the 0-1 program."""
