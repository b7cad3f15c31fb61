"""A frozen encoder's word states, which are computed once and shared by models, folds and seeds."""
