"""Each kernel gives what its slow twin gives."""

import numpy as np
import pytest
from numba import njit

from dido_mine.learn.annealing import Acceptance
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.columns import GROUPS, bin_values, extreme_cells
from dido_mine.learn.kernels.compiling import OPTIONS, popcount, within
from dido_mine.learn.kernels.layout import LEAF, MAX_DEPTH, MISSING, TOP
from dido_mine.learn.kernels.tree import _divide, part_weight
from dido_mine.objectives.classes import ClassLoss
from learn import plain


@njit(**OPTIONS)
def bits_of(codes, start, low, span):
    mask = within(codes, start, low, span)
    return mask, popcount(mask)


@njit(**OPTIONS)
def weight_of(sample, parts, index):
    return part_weight(sample, parts[index])


divide = njit(**OPTIONS)(_divide.py_func)


def flags(mask):
    return np.array([int(mask) >> bit & 1 for bit in range(64)], bool)


def members(parts):
    return [64 * int(word) + bit for word, rows in parts for bit in np.flatnonzero(flags(rows))]


def random_set(sample, room):
    parts, n_words = np.zeros(room, layout.PART), len(sample.words)
    parts["word"][:n_words] = sample.scattered
    masks = np.random.default_rng(0).integers(-(2**63), 2**63, n_words)
    parts["rows"][:n_words] = masks & sample.words["rows"][sample.scattered]
    return parts


def assert_recounts(chain):
    sample, tree = chain.sample, chain.tree
    leaves = tree.nodes["match"] == LEAF
    counts = plain.counts_of(sample, tree)[leaves]
    np.testing.assert_allclose(tree.counts[leaves], counts, atol=1e-7)
    losses = [plain.loss_of(each, sample.loss.costs) for each in counts]
    np.testing.assert_allclose(tree.nodes["loss"][leaves], losses, atol=1e-6)
    measures = chain.size, tree.nodes[TOP]["depth"], chain.length
    assert measures == pytest.approx(plain.measures_of(sample.columns, tree))


@pytest.fixture
def chain():
    _, chain = plain.new_chain(plain.awkward_rows(0), seed=0)
    chain.run(Acceptance(penalty=-1.0, temperature=1.0, max_size=60), 2e5)
    assert chain.size > 30
    return chain


def test_within_and_popcount():
    random = np.random.default_rng(0)
    codes = random.integers(256, size=500, dtype=np.uint8)
    for low in (-1, 0, 1, 127, 128, 255, 0x0307):
        for span in (0, 1, 127, 128, 254, 255):
            start = random.integers(len(codes) - 63)
            expected = (codes[start : start + 64].astype(int) - low) % 256 <= span
            mask, count = bits_of(codes, start, low, span)
            assert (flags(mask).tolist(), count) == (expected.tolist(), expected.sum())


@pytest.mark.parametrize("in_place", [False, True])
def test_divide(chain, in_place):
    sample, tree, n_words = chain.sample, chain.tree, len(chain.sample.words)
    free = 0 if in_place else n_words
    for node in np.flatnonzero(tree.nodes["n_tests"]):
        parts, tests = random_set(sample, 3 * n_words), plain.own_tests(tree, node)
        rows, matches = members(parts), plain.matches(sample.codes, tree, node)
        failed, matched = divide(sample.codes, parts, tests, (0, n_words), free, free + n_words)
        assert members(parts[slice(*failed)]) == [row for row in rows if not matches[row]]
        assert members(parts[slice(*matched)]) == [row for row in rows if matches[row]]


def test_locate(chain):
    np.testing.assert_array_equal(chain.locate(), plain.leaves_of(chain.sample.codes, chain.tree))


def test_accumulate_counts_every_leaf_afresh(chain):
    chain.tree.counts[:] = -1
    chain.run(Acceptance(), work=0)
    assert_recounts(chain)


def test_weight_of_part(chain):
    sample = chain.sample
    parts = random_set(sample, len(sample.words))
    assert (sample.words["uneven"] & sample.words["rows"]).any()
    for index in range(len(parts)):
        expected = sample.weights[members(parts[index : index + 1])].sum()
        assert weight_of(sample, parts, index) == pytest.approx(expected)


def test_leaf_loss():
    random = np.random.default_rng(0)
    counts = random.exponential(50, (100, 4)) * (random.random((100, 4)) < 0.5)
    costs = np.array([1, 0.5, 0.1, 0])
    losses = [ClassLoss(costs).of_leaf(counts, leaf) for leaf in range(len(counts))]
    assert losses == pytest.approx([plain.loss_of(each, costs) for each in counts], abs=1e-9)
    assert ClassLoss(costs).of_leaf(np.array([[1e-12, -1e-12, 0, 0]]), 0) == 0


@pytest.mark.parametrize("n_cuts", [0, 1, 100, 254])
def test_bin_values(n_cuts):
    random = np.random.default_rng(0)
    cuts = np.sort(random.normal(size=n_cuts))
    values = np.concatenate([cuts, random.normal(size=500), [-np.inf, np.inf, np.nan]])
    codes = np.empty(len(values), np.uint8)
    bin_values(values, np.append(cuts, [np.inf] * (255 - n_cuts)), codes)
    assert codes.tolist() == [MISSING if np.isnan(v) else (cuts < v).sum() for v in values]


@pytest.mark.parametrize("seed", range(3))
def test_extreme_cells(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(GROUPS, size=(4, 600), dtype=np.uint8)
    rows = np.column_stack([random.normal(size=600), random.uniform(0.5, 2, 600)])
    pairs = np.column_stack(np.triu_indices(4))
    scores = {}
    for pair, (first, second) in enumerate(pairs):
        cells = groups[first].astype(int) * GROUPS + groups[second]
        for cell in set(cells):
            residual, variance = rows[cells == cell].sum(axis=0)
            scores[pair, cell] = max(0, residual) ** 2 / variance
    found = np.zeros((len(pairs), 2))
    extreme_cells(groups, rows, pairs, np.empty((GROUPS**2, 2)), found)
    for pair, (score, cell) in enumerate(found):
        assert score == pytest.approx(max(v for (its, _), v in scores.items() if its == pair))
        assert score == pytest.approx(scores[pair, cell])


@pytest.mark.parametrize(
    ("n_rows", "n_outcomes", "max_size"),
    [(40, 2, 12), (1500, 3, 60), (20_000, 2, 30), (900, 200, 40)],
)
def test_annealing_keeps_its_books(n_rows, n_outcomes, max_size):
    """A move that misstates which rows it moves leaves counts that no recount gives."""
    _, chain = plain.new_chain(plain.awkward_rows(1, n_rows, n_outcomes), seed=1)
    growing = Acceptance(penalty=-1.0, temperature=1.0, max_size=max_size)
    cooler = Acceptance(
        penalty=0.5, temperature=1.0, free_size=5, size_penalty=0.5, max_size=max_size
    )
    sizes = set()
    for penalties in [growing, plain.hot(max_size), cooler] * 8:
        chain.run(penalties, 1e5)
        assert_recounts(chain)
        sizes.add(chain.size)
    assert len(sizes) > 2
    assert max(sizes) == max_size


def test_a_tree_that_is_paid_to_grow_stays_shallow_enough():
    _, chain = plain.new_chain(plain.awkward_rows(2), seed=2)
    chain.run(Acceptance(penalty=-3.0, temperature=1.0, max_size=1500), 3e6)
    assert_recounts(chain)
    assert chain.size > 500
    assert chain.tree.nodes[TOP]["depth"] <= MAX_DEPTH


def test_regrouping_changes_no_count(chain):
    before = plain.counts_of(chain.sample, chain.tree)
    chain.regroup()
    np.testing.assert_allclose(plain.counts_of(chain.sample, chain.tree), before)
    chain.run(plain.hot(60), 1e5)
    assert_recounts(chain)
