"""Fitting what a specification leaves open."""

from cclm.learning.params import learn
from cclm.learning.unlabelled import constraint_driven

__all__ = ["constraint_driven", "learn"]
