"""Potentials that need no training. PyTorch and the `openai` client are imported only to ask a question."""
