"""Fitting what a specification leaves open."""
