"""The objects that an inquiry chooses from: all of a small domain, a sample of a large one."""

import numpy as np

from dido_mine.domains.experience import Experiences
from dido_mine.domains.interactive import Laboratory
from dido_mine.learn.explorer.coverage import Cells, coarse_values
from dido_mine.learn.kernels.layout import Tree
from dido_mine.learn.kernels.sets import locate
from dido_mine.learn.search.encoding import to_codes
from dido_mine.learn.search.scales import Bins
from dido_mine.network.cases import Rows
from dido_mine.network.conditions import Threshold
from dido_mine.network.rules import Rule

SAMPLED = 4_096
NEAR_A_BORDER = 1_000


class Pool:
    def __init__(
        self, lab: Laboratory, theory: Rule, tried: Rows, random: np.random.Generator
    ) -> None:
        """A pool with the objects already `tried`, which is finest at the borders of `theory`."""
        rows = [random.choice(lab.n_objects, min(SAMPLED, lab.n_objects), replace=False), tried]
        if lab.n_objects > SAMPLED:
            borders = [c for r in theory.walk() for c in r.conditions if isinstance(c, Threshold)]
            rows += [_near(border, lab, NEAR_A_BORDER // len(borders) + 1) for border in borders]
        self.rows = np.unique(np.concatenate(rows))
        """Each object's position in the domain."""
        cases = {name: values[self.rows] for name, values in lab.cases.items()}
        ones = np.ones(len(self.rows))
        self.objects = Experiences(cases, np.zeros(len(ones), np.intp), ones, ones, lab.times)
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


def _near(border: Threshold, lab: Laboratory, n_objects: int) -> Rows:
    """Objects at growing distances from a threshold, the nearest all included."""
    nearest = np.argsort(np.abs(np.asarray(lab.cases[border.column]) - border.cut))
    return nearest[np.geomspace(1, lab.n_objects // 50, n_objects).astype(np.intp) - 1]
