"""Other solvers on a ready-made program. Each returns the optimum and the seconds that it took.

The timing favours them: it never includes building the matrix, and only cvxpy's includes loading it.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.formulations import Program, paper, tightened
from benchmarks.opinions import Instance

Solved = tuple[float, float]


def seconds_of(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def glpk(program: Program, solution: np.ndarray | None = None) -> Solved:
    """Like `highs`, it leaves the optimum's values in `solution`."""
    import swiglpk as api

    api.glp_term_out(api.GLP_OFF)
    model = api.glp_create_prob()
    api.glp_set_obj_dir(model, api.GLP_MAX)
    api.glp_add_cols(model, len(program.scores))
    for column, score in enumerate(program.scores.tolist(), 1):
        api.glp_set_obj_coef(model, column, score)
        api.glp_set_col_kind(model, column, api.GLP_BV)
    api.glp_add_rows(model, len(program.lower))
    for row, (low, high) in enumerate(zip(program.lower.tolist(), program.upper.tolist()), 1):
        sense = api.GLP_LO if high == np.inf else api.GLP_UP if low == -np.inf else api.GLP_FX
        api.glp_set_row_bnds(model, row, sense, low, high)
    matrix = program.matrix.tocoo()
    rows, columns, values = (kind(matrix.nnz + 1) for kind in (api.intArray, api.intArray, api.doubleArray))
    for n, (row, column, value) in enumerate(zip(matrix.row, matrix.col, matrix.data), 1):
        rows[n], columns[n], values[n] = int(row) + 1, int(column) + 1, value
    api.glp_load_matrix(model, matrix.nnz, rows, columns, values)
    settings = api.glp_iocp()
    api.glp_init_iocp(settings)
    settings.presolve = api.GLP_ON
    seconds = seconds_of(lambda: api.glp_intopt(model, settings))
    optimum = api.glp_mip_obj_val(model) if api.glp_mip_status(model) == api.GLP_OPT else np.nan
    if solution is not None:
        solution[:] = [api.glp_mip_col_val(model, column + 1) for column in range(len(solution))]
    api.glp_delete_prob(model)
    return optimum + program.constant, seconds


def cvxpy(program: Program) -> Solved:
    """One matrix inequality, which is the fast way to write cvxpy."""
    import cvxpy as cp

    rows = sparse.vstack([program.matrix, -program.matrix], format="csr")
    limits = np.concatenate([program.upper, -program.lower])
    rows, limits = rows[limits < np.inf], limits[limits < np.inf]
    began = time.perf_counter()
    x = cp.Variable(len(program.scores), boolean=True)
    optimum = cp.Problem(cp.Maximize(program.scores @ x), [rows @ x <= limits]).solve(cp.HIGHS, mip_rel_gap=0)
    return optimum + program.constant, time.perf_counter() - began


def highs(program: Program, solution: np.ndarray | None = None) -> Solved:
    import highspy

    model, matrix, count = highspy.Highs(), program.matrix, len(program.scores)
    model.silent()
    model.setOptionValue("mip_rel_gap", 0.0)
    model.addBinaries(count, obj=program.scores.tolist())
    starts = matrix.indptr[:-1]
    model.addRows(len(starts), program.lower, program.upper, matrix.nnz, starts, matrix.indices, matrix.data)
    model.setMaximize()
    seconds = seconds_of(model.run)
    if solution is not None:
        solution[:] = model.getSolution().col_value
    return model.getObjectiveValue() + program.constant, seconds


def toulbar2(program: Program, solution: np.ndarray | None = None) -> Solved:
    """As a cost function network: each choice among labels is one variable, and short rows are tables."""
    import pytoulbar2

    network, matrix = pytoulbar2.CFN(resolution=9), program.matrix
    rows = [(matrix.indices[a:b], matrix.data[a:b]) for a, b in pairwise(matrix.indptr)]
    variable, value = np.full((2, len(program.scores)), -1)
    sizes, others = list[int](), []

    def choice(columns: np.ndarray, optional: bool) -> None:
        variable[columns], value[columns] = len(sizes), optional + np.arange(len(columns))
        sizes.append(optional + len(columns))
        index = network.AddVariable(f"x{len(sizes)}", range(sizes[-1]))
        network.AddFunction([index], [0.0] * optional + (-program.scores[columns]).tolist())

    for (columns, weights), low, high in zip(rows, program.lower.tolist(), program.upper.tolist()):
        if len(columns) and high == 1 and (weights == 1).all() and (variable[columns] < 0).all():
            choice(columns, low < 1)
        elif len(columns):
            others.append((columns, weights, low, high))
    for column in np.flatnonzero(variable < 0):
        choice(np.array([column]), True)
    for columns, weights, low, high in others:
        terms = list(zip(variable[columns].tolist(), value[columns].tolist(), weights.astype(int).tolist()))
        loads = {index: np.zeros(sizes[index]) for index, _, _ in terms}
        if len(loads) <= 3:
            for index, chosen, weight in terms:
                loads[index][chosen] = weight
            load = reduce(np.add.outer, loads.values()).ravel()
            network.AddFunction(list(loads), np.where((low <= load) & (load <= high), 0, np.inf).tolist())
        else:
            for sense, bound in (">=", low), ("<=", high):
                if np.isfinite(bound):
                    network.AddGeneralizedLinearConstraint(terms, sense, int(bound))
    found: list[Any] = []
    seconds = seconds_of(lambda: found.extend(network.Solve()))
    chosen = np.array(found[0], int)[variable] == value
    if solution is not None:
        solution[:] = chosen
    return program.scores @ chosen + program.constant, seconds


def scip(program: Program) -> Solved:
    import pyscipopt

    model, matrix = pyscipopt.Model(), program.matrix
    model.hideOutput()
    x = [model.addVar(vtype="B", obj=score) for score in program.scores]
    for start, end, low, high in zip(matrix.indptr, matrix.indptr[1:], program.lower, program.upper):
        total = pyscipopt.quicksum(
            v * x[j] for j, v in zip(matrix.indices[start:end], matrix.data[start:end])
        )
        model.addCons(pyscipopt.ExprCons(total, max(low, -model.infinity()), min(high, model.infinity())))
    model.setMaximize()
    seconds = seconds_of(model.optimize)
    return model.getObjVal() + program.constant, seconds


PEERS = {
    "glpk-paper": (glpk, paper),
    "glpk-tightened": (glpk, tightened),
    "cvxpy-paper": (cvxpy, paper),
    "scip-paper": (scip, paper),
    "scip-tightened": (scip, tightened),
}


def solve_all(peer: str, instances: list[Instance], weight: float) -> list[Solved]:
    solver, formulation = PEERS[peer]
    programs = (formulation(instance, weight) for instance in instances)
    if solver is not scip:
        return list(map(solver, programs))
    # Solver libraries that bundle one another's symbols can clash in one process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(solver, programs, chunksize=max(1, len(instances))))
