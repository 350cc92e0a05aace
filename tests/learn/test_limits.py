"""The limits on a network's size hold, and what is said of other sizes makes sense."""

import numpy as np
import pandas as pd
import pytest

from dido_mine import fit


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((6_000, 5)), columns=list("abcde"))
    score = 2 * frame.a * frame.b + (frame.c > 0.5) * frame.d + random.normal(0, 0.1, len(frame))
    return frame.assign(y=np.digitize(score, [0.4, 1.0]))


def depth(rule):
    return len(rule.conditions) + max(map(depth, rule.exceptions), default=0)


@pytest.mark.parametrize("method", ["search", "classic"])
@pytest.mark.parametrize("max_rows", [None, 1_500])
def test_all_limits_hold_together(frame, method, max_rows):
    limits = {"max_rules": 6, "max_rule_conditions": 2, "min_rule_rows": 400}
    network = fit(frame, "y", method=method, max_rows=max_rows, effort=0.2, **limits).network
    assert 1 < network.root.n_rules <= 6
    assert depth(network.root) <= 2
    assert network.learned.sum(axis=1).min() >= 400


@pytest.mark.parametrize("n_rules", [1, 2, 6])
def test_as_many_rules_as_asked_for(frame, n_rules):
    assert fit(frame, "y", max_rules=n_rules, effort=0.3).network.root.n_rules == n_rules


def test_the_least_effort_still_meets_a_cap(frame):
    assert 0 < fit(frame[:300], "y", max_conditions=2, effort=0.01).n_conditions <= 2


def test_the_ladder_climbs_and_names_a_binding_cap(frame):
    model = fit(frame, "y", max_conditions=8)
    ladder = model.history.ladder
    assert model.history.is_capped
    assert ladder[0].n_conditions < 8 < ladder[-1].n_conditions
    assert [rung.accuracy for rung in ladder] == sorted(rung.accuracy for rung in ladder)
    learned = model.network.learned
    own = next(rung for rung in ladder if rung.n_conditions == 8)
    assert own.accuracy == pytest.approx(learned.max(axis=1).sum() / learned.sum(), abs=0.005)


def test_the_ladder_leaves_the_rules_as_they_are(frame):
    roots = {fit(frame, "y", effort=0.2, ladder=ladder).network.root for ladder in (True, False)}
    assert len(roots) == 1


def test_a_cap_with_room_to_spare_does_not_bind(frame):
    assert not fit(frame.assign(y=frame.a > 0.5), "y", effort=0.2).history.is_capped
