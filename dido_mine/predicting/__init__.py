"""The `predict` command's job: a copy of a table with each row's prediction, and nothing lost."""
