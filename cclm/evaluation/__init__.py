"""Measuring: metrics, folds, significance tests, experiments and their reports."""

from cclm.evaluation.metrics import Score, evaluate

__all__ = ["Score", "evaluate"]
