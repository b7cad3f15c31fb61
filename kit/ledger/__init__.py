"""The ledger, and the Kaggle client."""
