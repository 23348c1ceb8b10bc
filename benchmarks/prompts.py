"""The figures in docs/results/no-labels.md: python -m benchmarks.prompts PART DATA.

DATA holds the folders beliefbank and conll04. Scores go through the cache, except for `speed`.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from cclm.counts import mean_f1, total
from cclm.model import Recipe
from cclm.potentials.pretrained.checkpoint import load
from cclm.potentials.pretrained.language_model import LanguageModel

THRESHOLDS = np.arange(-4, 4, 0.05)
CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def one_at_a_time(tokenizer, network, questions, answers):
    """The peer: each answer's log-probability from a plain call. Answers of one token share the call."""
    import torch

    chat, rows = tokenizer.chat_template, []
    space = "" if chat or network.config.is_encoder_decoder else " "
    replies = [tokenizer.encode(space + answer, add_special_tokens=False) for answer in answers]
    for question in questions:
        asked, steps = tokenizer.encode(question), {}
        if chat:
            turns = [{"role": "user", "content": question}]
            asked = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
        for stem in {tuple(reply[:-1]) for reply in replies}:
            with torch.inference_mode():
                if network.config.is_encoder_decoder:
                    begun = torch.tensor([[network.config.decoder_start_token_id, *stem]])
                    logits = network(torch.tensor([asked]), decoder_input_ids=begun, use_cache=False).logits
                else:
                    whole = torch.tensor([[*asked, *stem]])
                    logits = network(whole, logits_to_keep=len(stem) + 1, use_cache=False).logits
            steps[stem] = logits[0].log_softmax(1).numpy()
        rows.append([steps[tuple(reply[:-1])][range(len(reply)), reply].sum() for reply in replies])
    return np.array(rows, float)


def f1(task, cases, decide, metric):
    return 100 * mean_f1(total(task.counts(case, decide(case)) for case in cases), [metric])


def compare(model, examples, metric):
    """On all the scores: the rules, the raw answers, and the threshold that is best on these examples."""
    task, cases = model.task, model.cases(examples)
    answers = dict(zip(cases, model.solve(cases)))
    above = {t: f1(task, cases, lambda case, t=t: task.above(case, t), metric) for t in [0, *THRESHOLDS]}
    best = max(above, key=above.get)
    ruled = f1(task, cases, lambda case: case.values(answers[case]), metric)
    print(
        f"{len(cases)} examples: raw {above[0]:.1f}, best threshold ({best:.2f}) {above[best]:.1f}, "
        f"rules {ruled:.1f}"
    )


def controls(recipe, dev, test):
    """What the rules and the choice of facts give away by themselves. Params are tuned anew for each."""

    def equal(thing):
        return {(fact,): -2.0 for fact in thing.facts}

    own = {"spec": recipe.spec.without("support"), "tune": {**recipe.tune, "unsupported": [0]}}
    flat = {"fact_score": equal}
    for name, settings in ("no model", flat), ("no support", own), ("neither", own | flat):
        model = recipe.model().set_params(**settings).fit(dev)
        print(f"{name}: {100 * model.score(test):.1f}, at {model.params_}")


def skipping(model, examples):
    began = time.process_time()
    score = 100 * model.score(examples)
    counts = [step.counts_ for step in model.steps_[1:]]
    needed, every = sum(c["asked"] + c["cached"] for c in counts), sum(c.total() for c in counts)
    print(f"{len(examples)} examples, skipping: {score:.1f} from {needed} of {every} questions; {counts}")
    print(f"{time.process_time() - began:.1f} CPU seconds")


def speed(name, questions, answers):
    model = LanguageModel(name)
    list(model.score(questions[:1], answers))
    tokenizer, network = load(name, model.head)  # the peer's copy, as transformers runs it
    one_at_a_time(tokenizer, network.float(), questions[:1], answers)
    began, scores = time.perf_counter(), np.zeros((len(questions), len(answers)))
    for numbers, rows in model.score(questions, answers):
        scores[numbers] = rows
    middle, expected = time.perf_counter(), one_at_a_time(tokenizer, network, questions, answers)
    ratio = (time.perf_counter() - middle) / (middle - began)
    print(
        f"{name}, {len(questions)} questions: {ratio:.2f} times as fast, "
        f"within {abs(scores - expected).max():.0e}"
    )


def questions_of(recipe, examples):
    """The questions of the recipe's last step, without asking any."""
    model = Recipe.load(recipe).model()
    first, *_, last = model.bind()
    first.supply(cases := model.task_.cases(model.spec_, examples))
    keys = last.candidate_keys(cases)
    return [
        last.question_for(c, *key) for c, own in zip(cases, keys) for key in c.to_members(last.axes_, own)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["beliefs", "controls", "relations", "skipping", "tagger", "speed"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth test example, from the first")
    parser.add_argument("--first", type=int, help="take only so many of those sentences")
    part, data, every, first = vars(parser.parse_args()).values()
    beliefs = Recipe.load("beliefs")
    relations = Recipe.load("relations-prompt", {"Span.given": part != "tagger"})
    sentences = list(relations.task.read(data / "conll04/test.json"))[::every][:first]
    dev, test = (
        list(beliefs.task.read(data / f"beliefbank/{name}_facts.json")) for name in ("calibration", "silver")
    )
    if part == "beliefs":
        compare(beliefs.model(), test[::every], "holds")
    elif part == "controls":
        controls(beliefs, dev, test[::every])
    elif part == "relations":
        compare(relations.model(), sentences, "relations")
    elif part in ("skipping", "tagger"):
        skipping(relations.model(), sentences)
    else:
        facts = questions_of("beliefs", dev)
        pairs = questions_of("relations-prompt", list(relations.task.read(data / "conll04/dev.json")))
        for name in "google/flan-t5-base", CAUSAL:
            for questions in facts[:64], pairs[len(pairs) // 2 :][:30]:
                speed(name, questions, ["yes", "Yes", "no", "No"])


if __name__ == "__main__":
    main()
