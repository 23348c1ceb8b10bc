"""Circuits for programs of small width: chains, hierarchies, counts and spans."""
