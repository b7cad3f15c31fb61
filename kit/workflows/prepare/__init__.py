"""`prepare`: check the competition's files, and fix the task, the folds, the metric and the submission."""
