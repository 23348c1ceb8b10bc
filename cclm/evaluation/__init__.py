"""Measuring: metrics, folds, significance tests, experiments and their reports."""

from cclm.counts import Score
from cclm.evaluation.metrics import evaluate

__all__ = ["Score", "evaluate"]
