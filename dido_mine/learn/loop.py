"""The DIDO loop: choose a problem, draw experiences, revise the theory, until nothing is gained."""

from collections.abc import Callable

from dido_mine.domains.table import TableDomain
from dido_mine.learn.curiosity import Sampler, Sampling
from dido_mine.learn.search import search
from dido_mine.network.cases import Numbers
from dido_mine.network.history import History, Stop
from dido_mine.network.rules import Rule

ROUNDS = (0.25, 0.65, 1.0)
"""The share of the row budget that is spent by the end of each round."""


def learn(domain, stakes, *, cap, max_rows, sampling, effort, seed, progress):
    sampler, theory, draws = Sampler(domain, sampling), Rule(), []
    whole = domain.sizes.sum() <= max_rows
    stop = "every row drawn" if whole else "row budget spent"
    for share in ROUNDS[-1:] if whole else ROUNDS:
        n_rows = max(1, int(share * max_rows) - sum(draws))
        progress("Drawing rows")
        draws.append(sampler.draw(theory, sampler.choose(theory, n_rows), n_rows))
        progress(f"Searching {sum(draws):,} rows")
        seen = sampler.seen
        from dido_mine.network.rules import estimate_rates
        from dido_mine.domains.experience import tabulate
        K = len(stakes)
        cells = seen.cells(theory, K)
        s = (1 - estimate_rates(theory, tabulate(cells, seen.weights, theory.n_rules, K)).flat[cells]) ** 2
        dispersion = 1.0 if whole else (s * seen.weights / seen.chances).sum() / (s * seen.weights).sum()
        theory = search(seen, stakes, theory, cap, effort, seed, dispersion)
    return theory, History(domain.n_rows, domain.n_skipped, tuple(draws), stop)
