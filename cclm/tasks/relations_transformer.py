"""The relations task, with the baseline for a Transformer's scores."""

from scipy.special import logit

from cclm.cases import Case, Values
from cclm.potentials import apart, pairs
from cclm.tasks.relations import RelationsTask as RelationsTask
from cclm.tasks.relations import likeliest


def greedy(case: Case, threshold: float) -> Values:
    """The baseline for a Transformer: the best entities that are apart, then each pair's best relation."""
    entities, least = case["entity_score"], logit(threshold)
    types, best = likeliest(case, least)
    chosen = apart({span: entities[span, z] for span, z in types.items()}, least)
    links = [(s, best[s, t], t) for s, t in pairs(chosen) if (s, t) in best]
    return {"entity": [(span, types[span]) for span in chosen], "relation": links}
