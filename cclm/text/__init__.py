"""What tasks on text share: parsing, batches of tokens and spans, and span metrics."""
