"""`train`: its extra pairs, its progress bar, its summary, and the processes that share its runs."""
