"""What can supply a specification's sets and potentials. Nothing here knows of a particular task."""

from cclm.cases.supplier import COUNTS, SEEDS, Function, Potential
from cclm.potentials.candidates import apart, overlaps, pairs, span_batch, spans_up_to
from cclm.potentials.classifier import Classifier
from cclm.potentials.crf import CRF, BestSpans, Proposed, SpanCRF
from cclm.potentials.features import Features
from cclm.potentials.lattice import Lattice
from cclm.potentials.network import Network
from cclm.potentials.perceptron import Perceptron
from cclm.potentials.pretrained.asking import Field
from cclm.potentials.pretrained.classifiers import Entailment, SequenceClassifier, TokenClassifier
from cclm.potentials.pretrained.prompt import Prompt
from cclm.potentials.transformer import Transformer
from cclm.potentials.transformer.beliefs import Beliefs
from cclm.potentials.transformer.potential import MAX_WORDS
from cclm.support.jit import allocating, compiled, inlined

__all__ = [
    "COUNTS",
    "CRF",
    "MAX_WORDS",
    "SEEDS",
    "Beliefs",
    "BestSpans",
    "Classifier",
    "Entailment",
    "Features",
    "Field",
    "Function",
    "Lattice",
    "Network",
    "Perceptron",
    "Potential",
    "Prompt",
    "Proposed",
    "SequenceClassifier",
    "SpanCRF",
    "TokenClassifier",
    "Transformer",
    "allocating",
    "apart",
    "compiled",
    "inlined",
    "overlaps",
    "pairs",
    "span_batch",
    "spans_up_to",
]
