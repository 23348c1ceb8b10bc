"""Measuring: metrics, folds, significance tests, experiments and their reports."""

from cclm.counts import Score
from cclm.text.metrics import evaluate

__all__ = ["Score", "evaluate"]
