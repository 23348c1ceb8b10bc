"""Opinions with their holders and targets (Yang and Cardie, 2013). A recipe can use these names."""

from cclm.tasks.opinion.annotation import LABELS, ROLES, Label, OpinionPassage, check_labels, continuous
from cclm.tasks.opinion.baselines import adjacent, classified, syntactic, tagged
from cclm.tasks.opinion.classifiers import OpinionClassifier
from cclm.tasks.opinion.features import link_features, span_features, token_features
from cclm.tasks.opinion.genres import (
    GenreClassifier,
    genre_features,
    wide_link_evidence,
    wide_link_features,
    wide_span_evidence,
    wide_span_features,
    wide_token_features,
)
from cclm.tasks.opinion.paper import PaperLinks, PaperUnstated, every_link, every_role, pattern_spans
from cclm.tasks.opinion.polarity import PolarityClassifier, likely_opinions, polarity_features
from cclm.tasks.opinion.proposals import (
    likely_labels,
    likely_links,
    proposed_labels,
    proposed_links,
    proposed_roles,
    proposed_spans,
)
from cclm.tasks.opinion.stacking import link_evidence, span_evidence
from cclm.tasks.opinion.task import OpinionTask

__all__ = [
    "LABELS",
    "ROLES",
    "GenreClassifier",
    "Label",
    "OpinionClassifier",
    "OpinionPassage",
    "OpinionTask",
    "PaperLinks",
    "PaperUnstated",
    "PolarityClassifier",
    "adjacent",
    "check_labels",
    "classified",
    "continuous",
    "every_link",
    "every_role",
    "genre_features",
    "likely_labels",
    "likely_links",
    "likely_opinions",
    "link_evidence",
    "link_features",
    "pattern_spans",
    "polarity_features",
    "proposed_labels",
    "proposed_links",
    "proposed_roles",
    "proposed_spans",
    "span_evidence",
    "span_features",
    "syntactic",
    "tagged",
    "token_features",
    "wide_link_evidence",
    "wide_link_features",
    "wide_span_evidence",
    "wide_span_features",
    "wide_token_features",
]
