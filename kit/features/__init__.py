"""Features of pairs that need no training."""
