"""Tries each pattern in turn, and measures the rules that come of them on held-out instances."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cclm import language
from cclm.analysis.suggest.claims import TOLERANCE, Finding, Tally, findings
from cclm.analysis.suggest.matches import MatchCounter, query
from cclm.analysis.suggest.patterns import Pattern, Patterns
from cclm.analysis.suggest.redundancy import irredundant
from cclm.analysis.suggest.samples import Answered, Chance, answered, problems
from cclm.analysis.suggest.writing import Suggestion, Suggestions, block
from cclm.compiler.plan import Plan
from cclm.counts import by_variable, mean_f1, total
from cclm.errors import Error
from cclm.inference.gold import GoldColumns
from cclm.inference.problem import Problem, Settings
from cclm.inference.solving import answer_all
from cclm.instances.gold import scoring_gold
from cclm.instances.instance import Instance
from cclm.language.typed import Checked
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL
from cclm.support.arrays import Bools, Floats
from cclm.support.joins import TooLarge
from cclm.support.progress import track

_EVERY, _MOST_SOLVED = 5, 500  # every fifth instance is held out, and so many of those are solved
_RISK = 0.05  # of suggesting anything that holds by chance
_MOST_STATEMENTS = 100  # from one pattern
_MOST_AXES = 5
_GUARDED = 0.97  # a guard must earn its place


def suggest(checked: Checked, instances: Iterable[Instance], settings: Settings) -> Suggestions:
    labelled = [one for one in instances if one.gold and scoring_gold(one, checked)]
    if not labelled:
        raise Error('no instance has "gold", such as {"link": [[1, "holder", 0]]}, to find rules in')
    search = _Search(checked, labelled, settings)
    found = irredundant(search.findings(), search.plan_with, settings)
    rules = list(_constraints(found, checked, search.unit))
    if rules:
        search.measure(rules)
    else:
        search.notes.append("No rule stands out from chance.")
    return Suggestions(rules, search.notes, checked.source)


class _Search:
    def __init__(self, checked: Checked, labelled: list[Instance], settings: Settings) -> None:
        self._checked, self._settings, self.notes = checked, settings, list[str]()
        self._bare = Plan(language.without(checked, checked.constraints))
        shown = [checked.tables[name] for name in self._bare.shown]
        listed = {name for one in labelled for name in one.gold}
        self._variables = [
            one for one in shown if one.name in listed and 0 < len(one.axes) <= _MOST_AXES and not one.numeric
        ]
        tried = f"only 0-1 variables with gold and 1 to {_MOST_AXES} indexes are tried"
        if not self._variables:
            raise Error(f"there is nothing to find rules for: {tried}")
        if others := [name for name in self._bare.shown if checked.tables[name] not in self._variables]:
            self.notes.append(f"No rules are sought for {', '.join(others)}: {tried}.")
        sound = self._sound(labelled)
        self._held = sound[_EVERY - 1 :: _EVERY]
        mined = [one for k, one in enumerate(sound, 1) if k % _EVERY]
        self.notes.append(f"Instances searched: {len(mined):,}. Held out: {len(self._held):,}.")
        self._gold, self._more, columns, self._has_scores = list[Answered](), list[Answered](), [], False
        for part, sample in (mined, self._gold), (self._held, self._more):
            for problem in problems(self._bare, part, settings):
                gold, scores = GoldColumns(problem), problem.program.scores
                sample.append(answered(problem, gold.values, gold.given))
                self._has_scores |= bool(scores.any())
                if part is mined:
                    judged = self._judged(problem, gold)
                    columns.append((scores[judged], gold.values[judged] != 0))
        self.unit = _score_per_nat(*map(np.concatenate, zip(*columns)))
        self._chance = Chance(self._bare, mined, self._variables, settings)

    def _judged(self, problem: Problem, gold: GoldColumns) -> Bools:
        return gold.known & (problem.variable_numbers([one.name for one in self._variables]) >= 0)

    def _sound(self, labelled: list[Instance]) -> list[Instance]:
        """Gold that breaks a hard rule would suggest its contrary. A missing key would break a true one."""
        soft = [name for name, rule in self._checked.constraints.items() if rule.penalty is not None]
        plan, wrong, lacking = Plan(language.without(self._checked, soft)).simplified, [], []
        for problem in problems(plan, labelled, self._settings):
            gold, program = GoldColumns(problem), problem.program
            judged = self._judged(problem, gold)
            values, statuses, _ = problem.solve(gold.agreement * judged)
            differs = np.bincount(
                program.instance[judged & (values != gold.values)], minlength=program.instances
            )
            wrong += ((statuses == INFEASIBLE) | ((statuses == OPTIMAL) & (differs > 0))).tolist()
            lacking += gold.incomplete.tolist()
        kept = ~np.array(wrong)
        if not kept.any():
            raise Error("the gold of every instance breaks a hard constraint; `cclm check` shows which")
        if any(wrong):
            self.notes.append(f"Instances left out, as their gold breaks a hard constraint: {sum(wrong):,}.")
        if 0 < (partial := (kept & lacking).sum()) <= kept.sum() / 2:
            self.notes.append(f"Instances left out, as a right key is no candidate: {partial:,}.")
            kept &= ~np.array(lacking)
        return list(compress(labelled, kept))

    def plan_with(self, rules: str) -> Plan:
        return Plan(language.check_text(f"{self._checked.source}\n{rules}"), self._bare.facts)

    def findings(self) -> list[Finding]:
        stages = Patterns(self._checked, self._variables).stages()
        counters: dict[Pattern, MatchCounter] = {}
        found, sample = list[Finding](), list[Answered]()
        doubt = math.log(max(sum(map(len, stages)), 1) / _RISK)
        unpooled = list(dict.fromkeys(one._replace(pooled=False) for stage in stages for one in stage))
        queries = "".join(query(one, f"_suggested_{k}") for k, one in enumerate(unpooled))
        constraints = language.check_text(f"{self._bare.checked.source}\n{queries}").constraints.values()
        for pattern, constraint in zip(unpooled, constraints):
            counter = MatchCounter(pattern, constraint, self._bare.inputs)
            counters[pattern] = counters[pattern._replace(pooled=True)] = counter
        for stage in track(stages, "patterns"):
            while stage:
                if not sample:
                    rules = "constraint _suggested:\n" + block(found) if found else ""
                    sample = self._chance.draw(self.plan_with(rules).simplified)
                rivals = {
                    one: new for one in stage if (new := self._tried(one, counters[one], sample, doubt))
                }
                if not rivals:
                    break
                best = max(
                    rivals, key=lambda one: sum(f.evidence for f in rivals[one]) * _GUARDED ** bool(one.guard)
                )
                found, sample, stage = found + rivals[best], [], [one for one in stage if one != best]
        if self._chance.hurried:
            self.notes.append("The time limit cut the random answers short, so another run may differ.")
        return found

    def _tried(
        self, pattern: Pattern, counter: MatchCounter, sample: list[Answered], doubt: float
    ) -> list[Finding]:
        """What the pattern comes to, with the support of held-out instances added."""
        try:
            found = list(findings(pattern, counter(self._gold), counter(sample), doubt))
            if found and self._more:
                more = counter(self._more)
                for k, one in enumerate(found):
                    own = more if one.group is None else more.where(more.groups == one.group)
                    found[k] = one._replace(gold=one.gold.plus(one.claim.tally(pattern, own)))
        except TooLarge:
            if (note := f"The instances are too large to try {pattern.name}.") not in self.notes:
                self.notes.append(note)
            return []
        found = [one for one in found if one.gold.rate <= TOLERANCE * (pattern.kind != "acyclic")]
        return sorted(
            sorted(found, key=lambda one: -one.evidence)[:_MOST_STATEMENTS], key=lambda one: one.group or 0
        )

    def measure(self, rules: Sequence[Suggestion]) -> None:
        if not (self._held and self._has_scores):
            cause = "no scores" if self._held else "too few instances"
            self.notes.append(f"No effect on answers is measured, as there are {cause}.")
            return
        held = self._held[:: -(-len(self._held) // _MOST_SOLVED)]
        golds = [scoring_gold(one, self._checked) for one in held]

        def solved(size: int) -> tuple[list[object], float]:
            plan = self.plan_with("".join(rule.text for rule in rules[:size]))
            answers = [answer.values for answer in answer_all(plan, held, self._settings)]
            counts = total(by_variable(*gold, values) for gold, values in zip(golds, answers))
            return list(answers), mean_f1(counts)

        steps = [solved(size) for size in range(len(rules) + 1)]
        for rule, (old, before), (new, after) in zip(rules, steps, steps[1:]):
            rule.changed, rule.before, rule.after = sum(a != b for a, b in zip(old, new)), before, after
        self.notes.append(
            f"Each effect is on {len(held):,} held-out instances, with the rules above it in force."
        )


def _score_per_nat(scores: Floats, right: Bools) -> float:
    """The score that one unit of log-odds is worth, by Platt scaling, and at most the scores' spread."""
    if not len(scores) or not (spread := float(scores.std())) > 1e-9 * abs(scores).max():
        return 1.0
    step = len(scores) // 200_000 + 1
    inputs = np.array([(scores[::step] - scores.mean()) / spread, np.ones(len(right[::step]))])
    targets = right[::step].clip(1e-4, 1 - 1e-4)

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins = weights @ inputs
        return (np.logaddexp(0, margins) - targets * margins).sum(), inputs @ (expit(margins) - targets)

    return spread / max(minimize(loss, np.zeros(2), jac=True).x[0], 1.0)


def _constraints(found: Sequence[Finding], checked: Checked, unit: float) -> Iterator[Suggestion]:
    """A penalty is the log of the odds ratio by which gold breaks the rule less than chance, in scores."""
    grouped: dict[tuple[str, bool], list[Finding]] = {}
    for one in found:
        grouped.setdefault((one.pattern.name, one.gold.exceptions > 0), []).append(one)
    taken = set(checked.constraints)
    for (stem, soft), own in grouped.items():
        stem += "_mostly" * soft
        name = next(one for one in chain([stem], (f"{stem}_{k}" for k in count(2))) if one not in taken)
        taken.add(name)
        gold, chance = (
            Tally(*map(sum, zip(*each))) for each in zip(*((one.gold, one.chance) for one in own))
        )
        odds = [(each.exceptions + 0.5) / (each.cases - each.exceptions + 0.5) for each in (chance, gold)]
        penalty = float(f"{math.log(odds[0] / odds[1]) * unit:.2g}") if soft else None
        yield Suggestion(name, block(own), penalty, *gold)
