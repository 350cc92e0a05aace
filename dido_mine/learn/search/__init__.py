"""Theory modification: the annealed search that revises rules, whatever the domain."""
