"""A linear chain in each wording, and the algorithms that are made for it."""

import numpy as np
from scipy.special import logsumexp

import cclm

HEAD = """
param weight = 1
set Token
potential score[Token, Tag]
var tag over score
constraint one_tag:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
"""
STEPS = """
potential transition[Token, Tag, Tag]
var step over transition
maximize score @ tag + weight * (transition @ step)
constraint steps:
"""
WORDINGS = {
    "products": """
potential transition[Tag, Tag]
maximize score @ tag + weight * sum(
    transition[a, b] * (tag[t - 1, a] and tag[t, b]) for t in Token, a in Tag, b in Tag)
""",
    "sums": STEPS
    + """
    for t in Token, z in Tag if t > 0:
        sum(step[t, z, after] for after in Tag) == tag[t - 1, z]
        sum(step[t, before, z] for before in Tag) == tag[t, z]
""",
    "equivalences": STEPS + "    for (t, a, b) in step: step[t, a, b] <-> tag[t - 1, a] and tag[t, b]",
    "implications": STEPS
    + """
    for (t, a, b) in step: step[t, a, b] -> tag[t - 1, a] and tag[t, b]
    for t in Token if t > 0: sum(step[t, a, b] for a in Tag, b in Tag) == 1
""",
}


def chain(wording, tags):
    return cclm.parse(f"set Tag = {{{', '.join(f'z{k}' for k in range(tags))}}}{HEAD}{WORDINGS[wording]}")


def transition_table(wording, transitions, tokens):
    if wording == "products":
        return transitions
    table = np.ma.array(np.tile(transitions, (tokens, 1, 1)), mask=False)
    table[0] = np.ma.masked
    return table


def forward(scores, transitions, add=logsumexp):
    table = [scores[0]]
    for own in scores[1:]:
        table.append(add(table[-1][:, None] + transitions, axis=0) + own)
    return np.array(table)


def forward_backward(scores, transitions):
    before, after = forward(scores, transitions), forward(scores[::-1], transitions.T)[::-1]
    return logsumexp(before[-1]), np.exp(before + after - scores - logsumexp(before[-1]))
