"""A kit for text-pair competitions. The public functions are in `kit.api`."""

__version__ = "0.3.0"
