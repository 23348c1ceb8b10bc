"""Spans and the links between them, from a fine-tuned encoder. PyTorch is imported only when one is used."""

from cclm.potentials.transformer.potential import Transformer

__all__ = ["Transformer"]
