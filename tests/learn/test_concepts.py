"""What the learner finds, and what it leaves alone, on tables whose truth is known."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

from dido_mine import fit
from dido_mine.data.frames import frame_cases

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
MONKS = {
    1: lambda t: (t.a == t.b) | (t.e == "1"),
    2: lambda t: (t == "1").sum(axis=1) == 2,
    3: lambda t: ((t.e == "3") & (t.d == "1")) | ((t.e != "4") & (t.b != "3")),
}


def learn(frame, outcomes, **options):
    return fit(frame.assign(y=outcomes), "y", holdout=0, **options)


def endgames():
    """Every board on which a game of tic-tac-toe ends, and whether x has won."""
    ends, boards = {}, {"b" * 9}
    for player in "xoxoxoxox":
        boards = {b[:i] + player + b[i + 1 :] for b in boards for i in range(9) if b[i] == "b"}
        won = {b for b in boards if any(b[i] == b[j] == b[k] == player for i, j, k in LINES)}
        ends |= dict.fromkeys(won, player == "x")
        boards -= won
    ends = dict(sorted((ends | dict.fromkeys(boards, False)).items()))
    return pd.DataFrame(map(list, ends)).add_prefix("square"), np.array(list(ends.values()))


def multiplexer(bits, n_address):
    address = bits[:, :n_address] @ 2 ** np.arange(n_address)
    return bits[np.arange(len(bits)), n_address + address]


def noisy_table(seed, n_rows=2000):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=list("abcd"))
    frame["kind"] = random.choice(list("pqrstu"), n_rows)
    score = frame.a * frame.b + frame.c + frame.kind.isin(["p", "t"]) + random.normal(size=n_rows)
    frame["c"] = frame.c.mask(random.random(n_rows) < 0.1)
    return frame, np.digitize(score, [-0.5, 1])


@pytest.mark.parametrize("problem", MONKS)
def test_the_monks_concepts_are_exact(problem):
    frame = pd.DataFrame(product("123", "123", "12", "123", "1234", "12"), columns=list("abcdef"))
    truth = MONKS[problem](frame)
    frame = "v" + frame
    assert (learn(frame, truth).predict(frame) != truth).sum() == 0


def test_tic_tac_toe_is_exact():
    frame, truth = endgames()
    assert (len(frame), truth.sum()) == (958, 626)
    assert (learn(frame, truth).predict(frame) != truth).sum() == 0


@pytest.mark.parametrize(
    "concept",
    [
        pytest.param(lambda bits: bits[:, 0] ^ bits[:, 1], id="xor"),
        pytest.param(lambda bits: bits[:, 0] ^ bits[:, 1] ^ bits[:, 2], id="parity"),
        pytest.param(lambda bits: multiplexer(bits, 2), id="multiplexer-6"),
        pytest.param(lambda bits: multiplexer(bits, 3), id="multiplexer-11"),
    ],
)
def test_logic_is_solved_among_irrelevant_columns(concept):
    bits = np.random.default_rng(0).random((6000, 20)) < 0.5
    frame, truth = pd.DataFrame(bits).add_prefix("bit"), concept(bits)
    model = learn(frame[:2000], truth[:2000])
    assert (model.predict(frame) != truth).sum() == 0


def test_a_rule_that_changes_only_a_rate_is_found():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((50_000, 6)), columns=list("abcdef"))
    pocket = (frame.a > 0.6) & (frame.b < 0.25)
    model = learn(frame, random.random(len(frame)) < np.where(pocket, 0.03, 0.002))
    rates = model.predict_proba(frame)[:, 1]
    assert model.network.root.columns == {"a", "b"}
    assert rates[pocket].mean() == pytest.approx(0.03, rel=0.25)
    assert rates[~pocket].mean() == pytest.approx(0.002, rel=0.3)


def test_shuffled_outcomes_give_no_rules():
    sizes = []
    for seed in range(20):
        frame, outcomes = noisy_table(seed, n_rows=300)
        shuffled = np.random.default_rng(seed).permutation(outcomes)
        sizes.append(learn(frame, shuffled, seed=seed).n_conditions)
    assert np.count_nonzero(sizes) <= 1, sizes


def test_a_random_column_of_many_categories_is_never_used():
    frame, outcomes = noisy_table(0, n_rows=15_000)
    frame["shop"] = [f"s{n}" for n in np.random.default_rng(1).integers(5000, size=len(frame))]
    model = learn(frame, outcomes)
    assert "shop" in [column.name for column in model.schema.features]
    assert model.n_conditions > 0
    assert "shop" not in model.network.root.columns


@pytest.mark.parametrize("seed", range(3))
def test_rules_read_well(seed):
    frame, outcomes = noisy_table(seed)
    model = learn(frame, outcomes, seed=seed)
    network, cases = model.network, frame_cases(frame, model.needed)
    rates = dict(zip(map(id, network.root.walk()), model.predictions.numbers, strict=True))
    assert model.n_conditions > 3
    assert network.learned.sum(axis=1).min() > 0

    pending = [(network.root, np.arange(len(frame)))]
    while pending:
        rule, rows = pending.pop()
        for exception in rule.exceptions:
            verdicts = np.array([c.matches(cases[c.column][rows]) for c in exception.conditions])
            alone_sheds = ~verdicts & ((~verdicts).sum(axis=0) == 1)
            assert alone_sheds.any(axis=1).all(), f"a redundant condition in {exception}"
            pending.append((exception, rows[verdicts.all(axis=0)]))
            rows = rows[~verdicts.all(axis=0)]
        leaves = [rates[id(each)] for each in rule.exceptions if not each.exceptions]
        assert not any(np.allclose(leaf, rates[id(rule)], atol=0.01) for leaf in leaves[-1:])


@pytest.mark.parametrize("cap", [0, 1, 2, 5, 11])
def test_max_conditions_holds(cap):
    model = learn(*noisy_table(0), max_conditions=cap, effort=0.2)
    assert min(cap, 1) <= model.n_conditions <= cap


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot pin a process here")
def test_one_core_learns_what_all_learn(tmp_path):
    frame, outcomes = noisy_table(0)
    path = tmp_path / "cases.parquet"
    frame.assign(y=outcomes).to_parquet(path)
    script = (
        "import os, sys; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))});"
        "from dido_mine import fit;"
        "print(ascii(fit(sys.argv[1], 'y', max_rows=1000, effort=0.3).network.root))"
    )
    pinned = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    root = fit(path, "y", max_rows=1000, effort=0.3).network.root
    assert root.exceptions
    assert pinned.strip() == ascii(root)


@pytest.mark.parametrize(
    ("low", "high"),
    [(-np.inf, np.inf), (0.0, 5e-324), (1e308, np.inf), (np.nan, 1.0), ("a", None), (False, True)],
)
def test_one_awkward_column_is_enough(low, high):
    frame, truth = pd.DataFrame({"x": [low, high] * 50}), np.array([0, 1] * 50)
    for seed in range(3):
        model = learn(frame, truth, effort=0.05, seed=seed)
        assert (model.n_conditions, (model.predict(frame) != truth).sum()) == (1, 0)
