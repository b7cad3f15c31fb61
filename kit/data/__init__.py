"""Tables, Arabic text, folds and augmentation."""
