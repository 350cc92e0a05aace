import math, os, json
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from dido_mine.learn.chain import Chain, to_rule, to_tree
from dido_mine.learn.encoding import encode
from dido_mine.learn.wording import reword
from dido_mine.network.rules import Rule

P = dict(brier=1.0, err=0.3, log=0.15, small=0.0, rule=0.1, m_ins=0.3, m_add=0.4, m_rep=0.5, m_nudge=0.75, nadd=3, borrow=0.2, moves=16,
  a=0.5, b=3.0, base=2.0, colw=0.5, t0=0.4, t1=0.03, p0=2.0, steps=24, work=1e7, wexp=0.6, chains=2, rel=0.0, regroup=3, scale=1.0, verbose=0)
P.update(json.loads(os.environ.get("P", "{}")))

def search(seen, stakes, start=Rule(), cap=None, effort=1.0, seed=0, dispersion=1.0):
    encoding, sample = encode(seen, stakes, start)
    if not encoding.names:
        return Rule()
    n = np.count_nonzero(sample.weights); ncol = len(encoding.names)
    unit = P["base"] + math.log(ncol)
    sample.columns["cost"] *= P["colw"] / unit
    work = effort * P["work"] * (n * ncol / 1e4) ** P["wexp"]
    total = sample.weights.sum()
    chains = [Chain(sample, to_tree(start, encoding, len(stakes)), s) for s in np.random.SeedSequence(seed).generate_state(P["chains"], np.uint64)]
    def noise(chain):
        c = chain.tree.counts[chain.leaves]; t = c.sum(1); ok = t > 1e-6
        return (t[ok] - (c[ok] ** 2).sum(1) / t[ok]).sum() / total
    def price(chain):
        return dispersion * P["scale"] * unit * (P["a"] + P["b"] * noise(chain)) * 0.5 + P["rel"] * chain.loss
    def run(chain):
        s = chain.state
        s["knobs"][:12] = [P[k] for k in "brier err log small rule m_ins m_add m_rep m_nudge nadd borrow moves".split()]
        s["cap"] = 10**9 if cap is None else cap
        chain.run(0)
        S = P["steps"]
        for step in range(S + 2):
            f = min(1, step / (S - 1))
            s["price"] = price(chain) * P["p0"] ** max(0, 1 - f * 1.5)
            s["temperature"] = s["price"] * (P["t0"] * (P["t1"] / P["t0"]) ** f if step < S else 1e-4)
            s["fine"] = 1e12
            chain.run(work / S)
            if P["verbose"]: print(step, chain.size, round(chain.loss, 1), round(s["price"], 2), round(s["temperature"], 2), s["work"])
            if step % P["regroup"] == 0 and len(sample.words) > 16:
                chain.regroup()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, chains))
    p = np.mean([price(c) for c in chains])
    best = min(chains, key=lambda c: c.loss + p * c.cost)
    search.info = dict(obj=best.loss + p * best.cost, price=p, noise=noise(best), loss=best.loss)
    return reword(to_rule(best.snapshot(), encoding), seen)
