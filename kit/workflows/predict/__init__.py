"""`predict`: saved runs and blends on new pairs."""
