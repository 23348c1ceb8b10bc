"""The integer linear program (ILP) and its reductions: presolve, components, cliques, cutting planes."""
