"""Precision, recall and F1 of spans and relations, by exact match and by overlap (Choi et al., 2006).

A prediction is right if it matches some gold item, and a gold item is found if some prediction matches
it. Under overlap those are different counts. An item that is listed twice counts once.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from itertools import product

from cclm.corpora import segmentation
from cclm.corpora.types import Sentence
from cclm.counts import Score, exact, summed
from cclm.errors import Error

MATCHES = ("overlap", "exact")

# A span is (start, end). A relation is its head's start and end, then its child's.
Item = tuple[int, ...]


def overlap(gold: Set[Item], predicted: Set[Item]) -> Score:
    right, found = set(), set()
    for guess in predicted:
        for truth in gold:
            # For a span, the last two offsets are the first two again.
            if (
                guess[0] < truth[1]
                and truth[0] < guess[1]
                and guess[-2] < truth[-1]
                and truth[-2] < guess[-1]
            ):
                right.add(guess)
                found.add(truth)
    return Score(len(right), len(predicted), len(found), len(gold))


def _items(sentence: Sentence) -> Mapping[tuple[str, str], set[Item]]:
    items: dict[tuple[str, str], set[Item]] = defaultdict(set)
    for span in sentence.spans:
        items["span", span.label].add((span.start, span.end))
    for head, label, child in sentence.links():
        items["relation", label].add((head.start, head.end, child.start, child.end))
    return items


def evaluate(gold: Iterable[Sentence], predicted: Iterable[Sentence]) -> dict[tuple[str, str, str], Score]:
    """Scores over all sentences, by match ("overlap", "exact"), kind ("span", "relation") and label."""
    scores = defaultdict(list)
    for truth, guess in pair_up(gold, predicted):
        true_items, guessed_items = _items(truth), _items(guess)
        for key in {*true_items, *guessed_items}:
            for match, measure in zip(MATCHES, (overlap, exact)):
                scores[match, *key].append(measure(true_items[key], guessed_items[key]))
    order = sorted(scores, key=lambda key: (MATCHES.index(key[0]), key[1] != "span", key[2]))
    return {key: summed(scores[key]) for key in order}


def _layout(sentence: Sentence) -> str:
    return segmentation.spaced(sentence.text)


def pair_up(gold: Iterable[Sentence], predicted: Iterable[Sentence]) -> list[tuple[Sentence, Sentence]]:
    """Each gold sentence with the prediction of its id. Sentences that share an id pair up in order."""
    gold, predicted = list(gold), list(predicted)
    if {str(each.id): each.text for each in gold} != {str(each.id): each.text for each in predicted}:
        # One side may have been cut into sentences, or both in different places.
        whole_gold, whole_predicted = segmentation.join(gold), segmentation.join(predicted)
        texts = {str(each.id): each.text for each in whole_gold}
        if all(segmentation.same_text(each.text, texts.get(str(each.id), "")) for each in whole_predicted):
            gold, predicted = whole_gold, whole_predicted
        elif texts.keys().isdisjoint(str(each.id) for each in whole_predicted):
            # Plain text is named after its file, so only the texts can tell what goes with what.
            for sides in product((gold, whole_gold), (predicted, whole_predicted)):
                truths, guesses = (sorted(filter(_layout, side), key=_layout) for side in sides)
                if list(map(_layout, truths)) == list(map(_layout, guesses)):
                    return list(zip(truths, guesses))
    unpaired: dict[str, list[Sentence]] = defaultdict(list)
    for sentence in reversed(predicted):
        unpaired[str(sentence.id)].append(sentence)
    pairs = []
    for truth in gold:
        if not unpaired[str(truth.id)]:
            raise Error(f"sentence '{truth.id}' has no prediction")
        guess = unpaired[str(truth.id)].pop()
        if not segmentation.same_text(guess.text, truth.text):
            raise Error(
                f"sentence '{truth.id}' has another text in the predictions, so offsets do not compare"
            )
        pairs.append((truth, guess))
    for name, left in unpaired.items():
        if left:
            raise Error(f"sentence '{name}' is predicted but is not in the gold corpus")
    return pairs
