"""Finding, fetching, checking and loading pretrained checkpoints."""
