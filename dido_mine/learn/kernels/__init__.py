"""The search's inner loops, compiled by numba.

Here a network is a binary tree. An inner *node* holds a conjunction of *tests*: rows that pass them
all go to its `match` (the rule's own exceptions, then the rule), the others to its `fail` (the next
rule). A leaf sums the weight of each stratum. Rows come in *words* of 64 that share a stratum, and
a *set* of rows is a run of (word, bit mask) pairs, so a move costs only the rows that it touches.
"""
