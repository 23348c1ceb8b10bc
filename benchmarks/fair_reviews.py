"""Reviewers for papers, so that the worst-served paper does as well as it can."""

import cvxpy as cp
import numpy as np

RULES = """
param reviews_each = 3
param most = 10
set Paper
set Reviewer
potential fit[Paper, Reviewer]
var reviews over fit
maximize min(sum(fit[p, r] * reviews[p, r] for r in Reviewer) for p in Paper)
constraint loads:
    for p in Paper: sum(reviews[p, r] for r in Reviewer) == reviews_each
    for r in Reviewer: sum(reviews[p, r] for p in Paper) <= most
"""


def fits(kind: str, seed: int, papers: int = 300, reviewers: int = 100) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if kind == "uniform":
        return rng.random((papers, reviewers))
    if kind == "seniority":  # some reviewers suit every paper better
        return (rng.random((papers, reviewers)) * rng.uniform(0.3, 1, reviewers)).round(2)
    left, right = (rng.dirichlet(np.full(10, 0.3), count) for count in (papers, reviewers))
    return (left @ right.T / np.outer(*(np.linalg.norm(side, axis=1) for side in (left, right)))).round(3)


def by_cvxpy(fit: np.ndarray, most: int, seconds: float) -> np.ndarray | None:
    chosen = cp.Variable(fit.shape, boolean=True)
    worst = cp.min(cp.sum(cp.multiply(fit, chosen), axis=1))
    problem = cp.Problem(cp.Maximize(worst), [cp.sum(chosen, axis=1) == 3, cp.sum(chosen, axis=0) <= most])
    problem.solve("HIGHS", time_limit=seconds)
    return None if chosen.value is None else chosen.value.round()


def fairness(fit: np.ndarray, chosen: np.ndarray | None, most: int) -> float:
    """The worst paper's total, or 0 without an answer that keeps the rules."""
    if chosen is None or (chosen.sum(axis=1) != 3).any() or (chosen.sum(axis=0) > most).any():
        return 0.0
    return float((fit * chosen).sum(axis=1).min())
