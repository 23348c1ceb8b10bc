"""A task's examples on their way to instances, and the base of what supplies their sets and tables."""

from cclm.cases.case import Case, Scores, Values
from cclm.cases.task import Task

__all__ = ["Case", "Scores", "Task", "Values"]
