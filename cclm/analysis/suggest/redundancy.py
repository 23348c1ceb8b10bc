"""Drops each statement that the others imply, by asking the solver for an answer that breaks it alone."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import cast

import numpy as np

from cclm.analysis.iis import can_hold
from cclm.analysis.suggest.claims import Finding
from cclm.analysis.suggest.patterns import members
from cclm.analysis.suggest.writing import block
from cclm.compiler.plan import Plan
from cclm.compiler.provenance import Provenance
from cclm.ilp.program import FALSE, NO_ROWS, TRUE, Rows, stack
from cclm.ilp.terms import Terms
from cclm.inference.problem import Problem, Settings
from cclm.inference.prover import OutOfTime, Prover
from cclm.instances.instance import Instance


def irredundant(
    found: Sequence[Finding], plan_with: Callable[[str], Plan], settings: Settings
) -> list[Finding]:
    """Each is tried on a few instances where it can be broken. A soft one never displaces a hard one."""
    # Cycles and triples have too many rows to test, so they stay, and only the hard ones count.
    lazy = [one.pattern.kind == "acyclic" or len(members(one.pattern.outer)) > 2 for one in found]
    plan = plan_with(
        "".join(
            f"constraint _suggested_{k}{'' if lazy[k] else ' penalty 1'}:\n{block([one])}"
            for k, one in enumerate(found)
            if not (lazy[k] and one.gold.exceptions)
        )
    )

    @cache
    def grounded(instance: Instance) -> Provenance:
        problem = Problem(plan, [instance], settings)
        return Provenance(problem, problem.statements)

    def follows(tested: int, others: list[int], instance: Instance) -> bool | None:
        provenance, names = grounded(instance), {f"_suggested_{k}" for k in others}
        groups = {group.constraint.name: group.broken for group in provenance.groups}
        own = np.setdiff1d(cast(Terms, groups[f"_suggested_{tested}"]).literals, [FALSE])
        if TRUE in own or len(np.unique(own >> 1)) < len(own):
            return False
        in_force = [group.broken is None or group.constraint.name in names for group in provenance.groups]
        (kept,), size = np.repeat(in_force, np.diff(provenance.starts)).nonzero(), len(own)
        breaking = Rows(np.array([0, size]), own ^ 1, np.ones(size), np.array([size - 1.0]), np.zeros(1, int))
        given, prover = stack([breaking, *provenance.defining(own)]), Prover(settings)
        try:
            return not can_hold(provenance, kept, given, prover) and can_hold(
                provenance, kept, NO_ROWS, prover
            )
        except OutOfTime:
            return None

    left = [k for k in range(len(found)) if not lazy[k]]
    for k in sorted(left, key=lambda k: (not found[k].gold.exceptions, -k)):
        others = [j for j in left if j != k and (found[k].gold.exceptions or not found[j].gold.exceptions)]
        witnesses, verdicts = list(dict.fromkeys(found[k].witnesses)), set()
        # Proofs come sooner on the smallest, but what holds there may be an accident of size.
        for instance in dict.fromkeys(sorted(witnesses, key=lambda one: one.rows)[:2] + witnesses[:2]):
            if False not in verdicts:
                verdicts.add(follows(k, others, instance))
        if verdicts - {None} == {True}:
            left.remove(k)
    return [one for k, one in enumerate(found) if lazy[k] or k in left]
