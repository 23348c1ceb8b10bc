"""What can supply a specification's sets and potentials. Nothing here knows of a particular task."""

from cclm.potentials.base import Function, Potential
from cclm.potentials.candidates import pairs, spans_up_to
from cclm.potentials.classifier import Classifier
from cclm.potentials.crf import CRF, SpanCRF
from cclm.potentials.network import Network

__all__ = ["CRF", "Classifier", "Function", "Network", "Potential", "SpanCRF", "pairs", "spans_up_to"]
