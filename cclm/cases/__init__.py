"""A task's examples on their way to instances, and the base of what supplies their sets and tables."""

from cclm.cases.case import Case, Values
from cclm.cases.outputs import Scored, Shifted
from cclm.cases.sentences import SentenceTask
from cclm.cases.state import State, nested, within
from cclm.cases.task import Task, bundled_spec
from cclm.instances.tables import Entries
from cclm.language.tokens import as_written

__all__ = [
    "Case",
    "Entries",
    "Scored",
    "SentenceTask",
    "Shifted",
    "State",
    "Task",
    "Values",
    "as_written",
    "bundled_spec",
    "nested",
    "within",
]
