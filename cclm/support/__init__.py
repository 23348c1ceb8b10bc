"""Plumbing that knows nothing of constraints: arrays, compiled loops, terminals and bundled files."""
