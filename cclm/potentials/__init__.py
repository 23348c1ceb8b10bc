"""What can supply a specification's sets and potentials. Nothing here knows of a particular task."""

from cclm.cases.supplier import Function, Potential
from cclm.potentials.candidates import apart, overlaps, pairs, spans_up_to
from cclm.potentials.classifier import Classifier
from cclm.potentials.crf import CRF, SpanCRF
from cclm.potentials.network import Network
from cclm.potentials.perceptron import Perceptron
from cclm.potentials.transformer import Transformer

__all__ = [
    "CRF",
    "Classifier",
    "Function",
    "Network",
    "Perceptron",
    "Potential",
    "SpanCRF",
    "Transformer",
    "apart",
    "overlaps",
    "pairs",
    "spans_up_to",
]
