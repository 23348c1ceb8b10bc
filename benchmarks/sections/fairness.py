"""Max-min assignment of reviewers, against the same program written by hand for cvxpy."""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

import cclm
from benchmarks import fair_reviews
from benchmarks.measuring import Data, Row, cpu_timed

SECONDS = 10


def measure(data: Data) -> Iterator[Row | str]:
    spec, found = cclm.parse(fair_reviews.RULES), []
    spec.solve({"Paper": 3, "Reviewer": 3, "fit": np.ones((3, 3))})  # loads the libraries
    timed = partial(cpu_timed, repeats=1, clock=time.perf_counter)
    for kind, most in ("uniform", 10), ("topics", 9), ("seniority", 10):
        fit = fair_reviews.fits(kind, seed=1)
        instance, chosen = {"Paper": len(fit), "Reviewer": len(fit.T), "fit": fit}, np.zeros(fit.shape)
        answer, ours = timed(partial(spec.solve, instance, {"most": most}, time_limit=SECONDS))
        chosen[*np.transpose(answer["reviews"])] = 1
        with warnings.catch_warnings(action="ignore"):  # of stopping at the time limit
            other, theirs = timed(partial(fair_reviews.by_cvxpy, fit, most, SECONDS))
        worst, rival = (fair_reviews.fairness(fit, each, most) for each in (chosen, other))
        if worst < rival - 1e-6:
            raise cclm.Error(f"{kind}: the worst paper gets {worst}, but {rival} from cvxpy")
        found.append(f"{kind}, {worst:.3f} ({answer.status}) against {rival:.3f}")
        yield Row(f"`{kind}`, at most {most} papers each", ours, "cvxpy with HiGHS", theirs)
    yield f"Both sides have {SECONDS} s. The worst paper's total fit: {'; '.join(found)}."
