"""Weighted model counting: partition functions, marginals and samples."""
