"""`explore` on continuous simulators, against a Latin hypercube and a CART tree of as many runs.

    python benchmarks/simulators.py --runs 200 --seeds 3

The first four are standard test functions, each with a limit that a third or so of the runs exceed.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.tree import DecisionTreeClassifier

from dido_mine import Domain, explore


def borehole(x):
    log = np.log(x["r"] / x["rw"])
    resistance = 1 + 2 * x["L"] * x["Tu"] / (log * x["rw"] ** 2 * x["Kw"]) + x["Tu"] / x["Tl"]
    return 2 * np.pi * x["Tu"] * (x["Hu"] - x["Hl"]) / (log * resistance) > 95


def piston(x):
    force = x["P0"] * x["S"] + 19.62 * x["M"] - x["k"] * x["V0"] / x["S"]
    gas = x["P0"] * x["V0"] / x["T0"] * x["Ta"]
    volume = x["S"] / (2 * x["k"]) * (np.sqrt(force**2 + 4 * x["k"] * gas) - force)
    return 2 * np.pi * np.sqrt(x["M"] / (x["k"] + x["S"] ** 2 * gas / volume**2)) > 0.52


def circuit(x):
    base, gain = 12 * x["Rb2"] / (x["Rb1"] + x["Rb2"]), x["beta"] * (x["Rc2"] + 9)
    through = 0.74 * x["Rf"] * gain / x["Rc1"]
    return ((base + 0.74) * gain + 11.35 * x["Rf"] + through) / (gain + x["Rf"]) > 5.9


def friedman(x):
    wave = 10 * np.sin(np.pi * x["a"] * x["b"])
    return wave + 20 * (x["c"] - 0.5) ** 2 + 10 * x["d"] + 5 * x["e"] > 17


def throw(x):
    up, on = (x["speed"] * part(np.radians(x["angle"])) for part in (np.sin, np.cos))
    flight = (up + np.sqrt(up**2 + 2 * x["g"] * x["height"])) / x["g"]
    return (on + x["wind"]) * flight > 50


def ranges(names, *ends):
    return dict(zip(names.split(), zip(ends[::2], ends[1::2], strict=True), strict=True))


SIMULATORS = {
    borehole: ranges(
        "rw r Tu Hu Tl Hl L Kw",
        *map(
            float,
            [
                "0.05",
                "0.15",
                "100",
                "5e4",
                "63070",
                "115600",
                "990",
                "1110",
                "63.1",
                "116",
                "700",
                "820",
            ],
        ),
        *(1120.0, 1680.0, 9855.0, 12045.0),
    ),
    piston: ranges(
        "M S V0 k P0 Ta T0",
        *map(
            float,
            [
                "30",
                "60",
                "0.005",
                "0.02",
                "0.002",
                "0.01",
                "1e3",
                "5e3",
                "9e4",
                "11e4",
                "290",
                "296",
                "340",
                "360",
            ],
        ),
    ),
    circuit: ranges(
        "Rb1 Rb2 Rf Rc1 Rc2 beta",
        *map(
            float, ["50", "150", "25", "70", "0.5", "3", "1.2", "2.5", "0.25", "1.2", "50", "300"]
        ),
    ),
    friedman: dict.fromkeys("abcdefg", (0.0, 1.0)),
    throw: ranges(
        "speed angle g height wind",
        *map(float, ["10", "35", "10", "80", "8", "11", "0", "10", "-5", "5"]),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    options, found = parser.parse_args(), []
    for simulator, parameters in SIMULATORS.items():
        low, high = np.array(list(parameters.values())).T
        for seed in range(options.seeds):
            design, test = (
                pd.DataFrame(low + (high - low) * points, columns=list(parameters))
                for points in (
                    qmc.LatinHypercube(len(low), seed=seed).random(options.runs),
                    np.random.default_rng(99).random((20_000, len(low))),
                )
            )
            tree = DecisionTreeClassifier(random_state=seed).fit(design, simulator(design))
            domain, start = Domain(parameters, {"run": simulator}), time.perf_counter()
            model = explore(domain, seed=seed, max_experiments=options.runs).models["run"]
            found.append(
                {
                    "simulator": simulator.__name__,
                    "seconds": time.perf_counter() - start,
                    "conditions": model.n_conditions,
                    "explore": (model.predict(test) != simulator(test)).mean(),
                    "cart": (tree.predict(test) != simulator(test)).mean(),
                }
            )
    means = pd.DataFrame(found).groupby("simulator").mean().eval("ratio = explore / cart")
    print(
        means.round(3),
        f"Geometric mean ratio: {np.exp(np.log(means['ratio']).mean()):.2f}",
        sep="\n",
    )


if __name__ == "__main__":
    main()
