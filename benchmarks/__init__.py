"""Times cclm beside other solvers. Run `python -m benchmarks --help` in a checkout."""
