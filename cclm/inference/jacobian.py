"""A batch of cases, grounded once, whose objective can be solved under any values of some tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cclm.analysis.gold import read_gold
from cclm.compiler.grounding import Grounding
from cclm.errors import Error
from cclm.instances.instance import Instance
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import OPTIMAL
from cclm.spec import Spec
from cclm.support.arrays import Bools, Floats


class Problem:
    """The columns' scores are `base + slopes @ entries`.

    The instances' `tables` must hold, in place of each number, its position among the `count` entries.
    """

    def __init__(
        self,
        spec: Spec,
        instances: Sequence[Instance],
        params: Mapping[str, float],
        tables: Sequence[str],
        count: int,
    ) -> None:
        def ground(entries: Floats) -> Grounding:
            def filled(instance: Instance) -> Instance:
                numbered = {name: instance.tables[name] for name in tables}
                new = {name: t._replace(values=entries[t.values.astype(int)]) for name, t in numbered.items()}
                return replace(instance, tables={**instance.tables, **new})

            return Grounding(spec.plan, list(map(filled, instances)), params)

        # Three probes tell each term's slope and the entry that it reads. A fourth checks the result.
        trial = np.random.default_rng(0).normal(size=count)
        probes = list(
            map(ground, (np.ones(count), np.full(count, 2.0), 1.0 + np.arange(1, count + 1), trial))
        )
        self._grounding, program = probes[0], probes[0].program
        refusal = Error(
            f"to be learned, {', '.join(tables)} must be read only by the objective, "
            "and each of its terms must be linear in one entry"
        )
        if not all(_alike(probes[0], probe) for probe in probes[1:]):
            raise refusal
        one, two, numbered = (probe.objective.weights for probe in probes[:3])
        reading = np.flatnonzero((one != two) & (self._grounding.objective.literals > 1))
        slope, literals = (two - one)[reading], self._grounding.objective.literals[reading]
        entry = (np.rint((numbered - one)[reading] / slope).astype(int) - 1).clip(0, count - 1)
        slope *= spec.plan.sign * (1 - 2 * (literals & 1))
        self.slopes = sparse.csr_array((slope, (literals >> 1, entry)), (len(program.scores), count))
        self.base = program.scores - self.slopes.sum(1)
        if not np.allclose(self.base + self.slopes @ trial, probes[3].program.scores):
            raise refusal

        gold = read_gold(self._grounding)
        named = np.concatenate([each[:-1] >> 1 for each in self._grounding.batch.literals.values()])
        known = named[~gold.unknown[named]]
        self.agreement = np.zeros(len(self.base))  # 1 where gold says true, -1 where it says false
        self.agreement[known] = 2.0 * gold.values[known] - 1
        self._latent = len(known) < len(named)

    def best(self, scores: Floats) -> Bools:
        """Each column's value in the best answer. An instance that has no answer is all false."""
        program = self._grounding.program
        values, statuses, _ = optimise(program._replace(scores=scores), self._grounding.cuts)
        return values & (statuses == OPTIMAL)[program.instance]

    def right(self, scores: Floats) -> Bools:
        """The answer nearest to gold that keeps the rules. `scores` decide the variables that gold omits."""
        if self._latent:
            return self.best(self.agreement + scores / (1 + 2 * np.abs(scores).sum()))
        return self._nearest

    @cached_property
    def _nearest(self) -> Bools:
        return self.best(self.agreement)


def _alike(one: Grounding, other: Grounding) -> bool:
    return all(
        map(
            np.array_equal,
            (one.objective.literals, *one.program.rows),
            (other.objective.literals, *other.program.rows),
        )
    )
