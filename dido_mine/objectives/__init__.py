"""The questions that rules can answer. `base.py` says what each must provide."""
