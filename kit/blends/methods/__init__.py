"""Vote, mean, greedy selection and stacking, all cross-fitted. It knows no model and touches no file."""
