"""The compiled problem, and what is asked of it: the best answer, the k best, probabilities and losses."""
