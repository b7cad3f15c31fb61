"""The one Accelerate loop, with its batching and checkpoints. It knows no model."""
