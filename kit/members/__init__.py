"""Members: the runs that share a name. How they are trained, scored, loaded and asked about new pairs."""
