"""A model's rules on other rows: counting them, testing for drift, and comparing two models."""
