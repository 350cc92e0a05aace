"""The objects that an inquiry chooses from: all of a small domain, a sample of a large one."""

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.exploration.domain import Experimenter
from dido_mine.learn.binning import Bins, to_codes
from dido_mine.learn.explorer.coverage import Cells, coarse_values
from dido_mine.learn.kernels.layout import Tree
from dido_mine.learn.kernels.tree import locate
from dido_mine.rules.conditions import Rows, Threshold
from dido_mine.rules.network import Rule

SAMPLED = 4_096
NEAR_A_BORDER = 1_000


class Pool:
    def __init__(
        self, experimenter: Experimenter, theory: Rule, tried: Rows, random: np.random.Generator
    ) -> None:
        """A pool with the objects already `tried`, which is finest at the borders of `theory`."""
        rows = [
            random.choice(
                experimenter.n_objects, min(SAMPLED, experimenter.n_objects), replace=False
            ),
            tried,
        ]
        if experimenter.n_objects > SAMPLED:
            borders = [c for r in theory.walk() for c in r.conditions if isinstance(c, Threshold)]
            rows += [
                _near(border, experimenter, NEAR_A_BORDER // len(borders) + 1) for border in borders
            ]
        self.rows = np.unique(np.concatenate(rows))
        """Each object's position in the domain."""
        cases = {name: values[self.rows] for name, values in experimenter.cases.items()}
        ones = np.ones(len(self.rows))
        self.objects = Experiences(
            cases, np.zeros(len(ones), np.intp), ones, ones, experimenter.times
        )
        self.encoding, codes = to_codes(self.objects, theory)
        # Kernels read whole words.
        self.codes = np.pad(codes, [(0, 0), (0, -len(ones) % 64)])
        values = coarse_values(codes, self.encoding.columns)
        self.cells = {order: Cells(values, order, random) for order in (1, 2, 3)}

    def __len__(self) -> int:
        return len(self.rows)

    def leaves(self, tree: Tree) -> Rows:
        found = np.empty(len(self), np.int64)
        locate(self.codes, tree.nodes, tree.tests, found)
        return found

    def is_coarse_for(self, theory: Rule) -> bool:
        scales = zip(self.encoding.names, self.encoding.scales, strict=True)
        return any(
            isinstance(s, Bins) and not s.complete and n in theory.columns for n, s in scales
        )


def _near(border: Threshold, experimenter: Experimenter, n_objects: int) -> Rows:
    """Objects at growing distances from a threshold, the nearest all included."""
    nearest = np.argsort(np.abs(np.asarray(experimenter.cases[border.column]) - border.cut))
    return nearest[np.geomspace(1, experimenter.n_objects // 50, n_objects).astype(np.intp) - 1]
