"""What every section uses: the data, timers, the check of optima, and a row of a table."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

import cclm
from benchmarks import peers, task_data
from benchmarks.opinions import Instance
from cclm import files

ROOT = Path(__file__).parent.parent
CCLM = (sys.executable, "-m", "cclm")
WEIGHT = 0.7  # the default `entity_weight` of the opinion file
ALL_CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Skip(Exception):
    """A section lacks its data. Its table in the docs stays as it is."""


class Row(NamedTuple):
    """A figure of cclm's beside another from the same run. Less is better for both."""

    what: str
    ours: float
    other: str
    theirs: float
    unit: str = "s"
    goal: float | None = None  # the least ratio that is wanted, or with `growth` the greatest
    growth: bool = False  # the ratio is ours / theirs, a cost, rather than a speed-up

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.growth else self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.goal is not None and (self.ratio > self.goal if self.growth else self.ratio < self.goal)


@dataclass
class Data:
    sentences: list[Instance]
    source: str
    scratch: Path
    orlib: Path | None = None
    tasks: Path | None = None
    instances: Path | None = None
    model: Path | None = None
    text: Path | None = None
    _solved: dict[tuple[str, float], dict[int, peers.Solved]] = field(default_factory=dict)

    def sample(self, count: int) -> list[Instance]:
        """At most `count` sentences, evenly spread."""
        return self.sentences[:: max(1, len(self.sentences) // count)][:count]

    def scored_tasks(self) -> list[str]:
        """There is no sample of reviews."""
        kept = self.instances and (self.instances / "review-joint.jsonl").exists()
        return [*task_data.TASKS, "review-joint"] if self.tasks or kept else [*task_data.TASKS]

    def instances_of(self, task: str) -> list[Instance]:
        """A task's scored test examples. Training is slow, so they are kept in the folder `instances`."""
        path = (self.instances or self.scratch) / f"{task}.jsonl"
        if not path.exists():
            splits = task_data.public(self.tasks, self.scratch) if self.tasks else task_data.samples()
            with files.writing(path) as file:
                file.writelines(orjson.dumps(one) + b"\n" for one in task_data.scored(task, splits[task]))
        return [line for _, line in files.json_lines(path)]

    def peer(self, name: str, sentences: list[Instance], weight: float = WEIGHT) -> tuple[np.ndarray, float]:
        """A peer's optima and total seconds on some of `self.sentences`. It solves each once a run."""
        solved = self._solved.setdefault((name, weight), {})
        new = [sentence for sentence in sentences if id(sentence) not in solved]
        solved.update(zip(map(id, new), peers.solve_all(name, new, weight)))
        optima, seconds = np.transpose([solved[id(sentence)] for sentence in sentences])
        return optima, float(seconds.sum())

    def file(self, name: str, instances: Iterable[Instance]) -> Path:
        with files.writing(self.scratch / name) as file:
            file.writelines(orjson.dumps({**i, "id": f"i{n}"}) + b"\n" for n, i in enumerate(instances))
        return self.scratch / name


def needs(*modules: str) -> None:
    """For peers that the `bench` extra leaves out."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise Skip(f"it needs {' and '.join(missing)}")


def agree(
    what: str,
    found: Sequence[float | None] | np.ndarray,
    expected: Sequence[float] | np.ndarray,
    tolerance: float = 1e-6,
) -> None:
    """Stop the run unless two lists of optima are equal."""
    if len(found) != len(expected):
        raise cclm.Error(f"{what}: {len(found)} answers for {len(expected)} instances")
    for n in np.flatnonzero(~np.isclose(np.array(found, float), expected, rtol=0, atol=tolerance)).tolist():
        raise cclm.Error(
            f"{what}: the optimum of instance {n} is {found[n]}, but the peer's is {expected[n]}"
        )


def cpu_timed(
    run: Callable[[], Any], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> tuple[Any, float]:
    """The result and the median seconds. Several repeats come after one run that is not timed."""
    result, seconds = run() if repeats > 1 else None, []
    for _ in range(repeats):
        began, result = clock(), run()
        seconds.append(clock() - began)
    return result, statistics.median(seconds)


def timed_in_turn(runs: Sequence[Callable[[], Any]], rounds: int = 5) -> list[float]:
    """The median CPU seconds of each. They take turns, so that a slow spell of the machine meets them all."""
    return np.median([[cpu_timed(run, 1)[1] for run in runs] for _ in range(rounds)], axis=0).tolist()


def timed(run: Callable[[Any], Any], fresh: Callable[[], Any], repeats: int = 3) -> tuple[Any, float]:
    """The result and the median seconds of `run(fresh())`, after one run that is not timed.

    `fresh` is not timed either. It makes the input anew, so that nothing is remembered in it.
    """
    result, seconds = run(fresh()), []
    for _ in range(repeats):
        argument = fresh()
        seconds.append(peers.seconds_of(lambda: run(argument)))  # noqa: B023
    return result, statistics.median(seconds)


def timed_solving(
    spec: cclm.Spec, instances: list[Instance], optima: Sequence[float] | np.ndarray, **options: Any
) -> float:
    """The seconds that `solve_many` takes to find `optima`, from checked instances in memory."""
    answers, seconds = timed(
        lambda checked: spec.solve_many(checked, **options), lambda: list(map(spec.instance, instances))
    )
    agree("solve_many", [answer.objective for answer in answers], optima)
    return seconds


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise cclm.Error(f"a timed command failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def process(*command: str | Path, repeats: int = 3) -> Usage:
    """The median wall time and peak memory of a whole process."""
    runs = [output_of(sys.executable, "-c", _LAUNCHER, *command).split() for _ in range(repeats)]
    seconds, peak = np.median(np.array(runs, float), axis=0)
    return Usage(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def solve_process(path: Path, optima: Sequence[float] | np.ndarray, *options: str, repeats: int = 1) -> Usage:
    """What `cclm solve opinion` takes to read a file and write these optima to another."""
    output = path.with_suffix(".answers.jsonl")
    usage = process(*CCLM, "solve", "opinion", path, "-o", output, *options, repeats=repeats)
    agree("cclm solve", [answer["objective"] for _, answer in files.json_lines(output)], optima)
    return usage


@contextlib.contextmanager
def cores(count: int) -> Iterator[None]:
    """Keep this process and its new children on `count` cores, where the system allows it."""
    with contextlib.ExitStack() as stack:
        if ALL_CORES:
            stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, ALL_CORES[-count:])
        yield
