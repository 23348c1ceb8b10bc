"""Writes one instance's whole program as an LP or an MPS file.

Readers disagree on constants in the objective, so a column fixed at 1 carries it. MPS has no word
for "maximize" that all of them know, so there such an objective is negated.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cclm import files
from cclm.analysis.export_names import ONE, column_names, row_names
from cclm.compiler.whole import whole_program
from cclm.errors import Error
from cclm.ilp.domains import BINARY, INTEGER, Domains
from cclm.inference.problem import Problem
from cclm.support.arrays import Floats

_OBJECTIVE = "cclm.objective"
_LINE = 100  # characters after which a row goes on in the next line


class _Named(NamedTuple):
    """`matrix @ x <= bounds`."""

    maximize: bool
    objective: Floats
    matrix: sparse.csr_array
    bounds: Floats
    domains: Domains
    columns: list[str]
    rows: list[str]


def format_of(path: str | Path) -> str:
    if (suffix := files.suffix_of(path)) not in (".lp", ".mps"):
        raise Error(f"{path}: the name must end in .lp or .mps, which chooses the format")
    return suffix


def export(problem: Problem, path: str | Path) -> None:
    """`problem` is eager, and of one instance."""
    write = _lp if format_of(path) == ".lp" else _mps
    objective, constant, matrix, bounds, domains = whole_program(problem)
    objective[0] = constant
    matrix.eliminate_zeros()
    matrix.sort_indices()
    named = _Named(
        problem.plan.sign > 0, objective, matrix, bounds, domains, column_names(problem), row_names(problem)
    )
    with files.writing(path) as file:
        file.writelines(f"{line}\n".encode("ascii") for line in write(named))


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _lp(program: _Named) -> Iterator[str]:
    names, matrix = program.columns, program.matrix

    def terms(columns: Iterable[int], weights: Floats) -> Iterator[str]:
        for column, weight in zip(columns, weights.tolist()):
            factor = "" if abs(weight) == 1 else f"{_number(abs(weight))} "
            yield f"{'-' if weight < 0 else '+'} {factor}{names[column]}"

    yield "Maximize" if program.maximize else "Minimize"
    # Every column is in the objective, so that readers number them alike and miss none.
    yield from _wrapped([f"{_OBJECTIVE}:", *terms(range(len(names)), program.objective)])
    yield "Subject To"
    yield f" {ONE}.is_one: {ONE} = 1"
    for name, bound, start, end in zip(
        program.rows, program.bounds.tolist(), matrix.indptr, matrix.indptr[1:]
    ):
        weights = matrix.data[start:end]
        sign, sense = (-1, ">=") if end > start and weights.max() < 0 else (1, "<=")
        left = list(terms(matrix.indices[start:end].tolist(), sign * weights)) or [f"0 {ONE}"]
        yield from _wrapped([f"{name}:", *left, f"{sense} {_number(sign * bound)}"])
    lows, highs, kinds = program.domains
    if (kinds != BINARY).any():
        yield "Bounds"
        for column in (kinds != BINARY).nonzero()[0]:
            yield f" {_number(lows[column])} <= {names[column]} <= {_number(highs[column])}"
    for section, kind in ("Binary", BINARY), ("General", INTEGER):
        if (kinds == kind).any():
            yield section
            yield from _wrapped([names[column] for column in (kinds == kind).nonzero()[0]])
    yield "End"


def _wrapped(parts: list[str]) -> Iterator[str]:
    line = ""
    for part in parts:
        if line and len(line) + len(part) > _LINE:
            yield line
            line = "  "
        line += f" {part}"
    yield line


def _mps(program: _Named) -> Iterator[str]:
    names, matrix = program.columns, program.matrix.tocsc()
    integer = [*program.domains.integer.tolist(), False]
    if program.maximize:
        yield "* The objective is negated: minimize it, and negate the optimum."
    yield from ("NAME cclm", "ROWS", f" N {_OBJECTIVE}", f" E {ONE}.is_one")
    yield from (f" L {name}" for name in program.rows)
    yield from ("COLUMNS", " MARKER 'MARKER' 'INTORG'", f" {ONE} {ONE}.is_one 1")
    for column, cost in enumerate(np.where(program.maximize, -program.objective, program.objective).tolist()):
        yield f" {names[column]} {_OBJECTIVE} {_number(cost)}"
        entries = slice(matrix.indptr[column], matrix.indptr[column + 1])
        for row, weight in zip(matrix.indices[entries].tolist(), matrix.data[entries].tolist()):
            yield f" {names[column]} {program.rows[row]} {_number(weight)}"
        if integer[column] != integer[column + 1]:
            yield f" MARKER 'MARKER' '{'INTEND' if integer[column] else 'INTORG'}'"
    yield from ("RHS", f" RHS {ONE}.is_one 1")
    yield from (f" RHS {name} {_number(bound)}" for name, bound in zip(program.rows, program.bounds) if bound)
    yield "BOUNDS"
    for name, low, high, _ in zip(names, *program.domains):
        if low:
            yield f" LO BOUND {name} {_number(low)}"
        yield f" UP BOUND {name} {_number(high)}"
    yield "ENDATA"
