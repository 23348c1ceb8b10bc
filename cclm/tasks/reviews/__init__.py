"""Subjective phrases and their targets (Klinger and Cimiano, 2013). A recipe can use these names."""

from cclm.tasks.reviews.factor_graph import FactorGraph as FactorGraph
from cclm.tasks.reviews.features import span_features as span_features
from cclm.tasks.reviews.features import token_features as token_features
from cclm.tasks.reviews.joint import Candidates as Candidates
from cclm.tasks.reviews.joint import likely_contexts as likely_contexts
from cclm.tasks.reviews.joint import likely_labels as likely_labels
from cclm.tasks.reviews.joint import nothing as nothing
from cclm.tasks.reviews.joint import related as related
from cclm.tasks.reviews.pipelines import Pipelines as Pipelines
from cclm.tasks.reviews.pipelines import exact_pipeline as exact_pipeline
from cclm.tasks.reviews.task import ReviewTask as ReviewTask
