"""How a problem's scores depend on the entries of some tables and on some params."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from cclm.compiler.grounding import Grounding
from cclm.support.arrays import Floats, totals


class ScoreFunction:
    """The objective under any values of the grounding's sources, as a number to maximise.

    It is one vector: the score of each column, and then each instance's constant. A table's values are
    its entries, instance after instance, and a param's are an array of one. Those left out stay as
    grounded. For tables it is exactly `self(zeros) + sum(self.jacobian(table) @ entries)`.
    """

    def __init__(self, grounding: Grounding) -> None:
        self._grounding, self.columns = grounding, len(grounding.program.scores)

    def __call__(self, values: Mapping[str, Floats] | None = None) -> Floats:
        grounding, values = self._grounding, {**self._grounding.sources, **(values or {})}
        total = np.zeros(self.columns + grounding.program.instances)
        for monomials in grounding.polynomial:
            owners, literals, weights = terms = monomials.at(values)
            total[1 : self.columns] += grounding.scores_of(terms)[1:]
            total[self.columns :] += grounding.plan.sign * totals(
                owners, weights * (literals & 1), grounding.program.instances
            )
        return total

    def jacobian(self, name: str, values: Mapping[str, Floats] | None = None) -> sparse.csr_array:
        """The derivative of the vector by each value of a source. A table's depends on params alone."""
        grounding, values = self._grounding, {**self._grounding.sources, **(values or {})}
        shape = self.columns + grounding.program.instances, len(values[name])
        total = sparse.csr_array(shape)
        for monomials in grounding.polynomial:
            for k, (read, entries, power) in enumerate(sources := monomials.sources):
                if read != name:
                    continue
                derived = *sources[:k], sources[k]._replace(power=power - 1), *sources[k + 1 :]
                owners, literals, weights = monomials._replace(sources=derived).at(values)
                # A negated literal is 1 less its column.
                slopes, negated = grounding.plan.sign * power * weights, literals & 1
                data = np.concatenate([slopes * (1 - 2 * negated) * (literals > 1), slopes * negated])
                rows, kept = np.concatenate([literals >> 1, self.columns + owners]), data != 0
                total += sparse.csr_array((data[kept], (rows[kept], np.tile(entries, 2)[kept])), shape)
        return total
