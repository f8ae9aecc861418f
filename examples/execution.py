"""Optimal execution: a crowd of sellers must be flat by the close, against an adversary.

After Almgren and Chriss, "Optimal execution of portfolio transactions"; the crowd, the
adversary and the numbers are ours. A seller holds the share x of a typical order and sells u1
at each step, so x' = x - u1 + u2. Selling costs more when the whole crowd sells, and at midday,
when the market is thin. The adversary fails the fills u2. Writes execution.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import mflq

STEPS, SELLERS = 78, 200  # five minutes each, for a trading day
RISK, IMPACT, CROWDING = 0.002, 1.0, 3.0
UNSOLD = 200  # the weight on what is left at the close

day = np.linspace(-1, 1, STEPS).reshape(STEPS, 1, 1)
impact = IMPACT * (1.5 - day**2)
calm = mflq.Game(
    horizon=STEPS,
    A=1,
    B1=-1,
    Q=RISK,
    R1=impact,
    R1_bar=CROWDING * impact,
    Q_final=UNSOLD,
    init_mean=1,
    init_cov=0.3**2,
    init_cov_common=0,
)
# Fills fail less readily as the close nears. The price is 1.5 times the least that leaves a saddle.
resolve = 1 + UNSOLD * np.exp(-np.arange(STEPS)[::-1]).reshape(STEPS, 1, 1) / 8
hostile = calm.replace(B2=1, R2=resolve)
hostile = hostile.replace(R2=1.5 * mflq.breakdown_level(hostile) * resolve)

endless = calm.replace(horizon=None, Q_final=None, R1=IMPACT, R1_bar=CROWDING * IMPACT)
policies = {
    "no deadline": mflq.solve(endless).policy,
    "no crowd": mflq.solve(calm.replace(R1_bar=None)).policy,
    "with the crowd": mflq.solve(calm).policy,
    "and the adversary": mflq.solve(hostile).policy,
}

figure, (held, sold) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
hours = np.arange(STEPS + 1) / 12
for name, policy in policies.items():
    run = mflq.simulate(hostile, policy, agents=SELLERS, adversary="silent", rollouts=2)
    try:
        worst = mflq.cost(hostile, mflq.best_response(hostile, policy, player=2))
    except mflq.NoSolution:
        worst = np.inf
    unsold, cost = (
        run.xbar[-1, 0] / run.xbar[0, 0],
        mflq.cost(calm, policy.replace(K2=None, L2=None)),
    )
    print(f"{name}: {unsold:.2%} unsold, cost {cost:.4f}, and under attack {worst:.4f}")
    held.plot(hours, run.xbar, label=name)
    sold.plot(hours[:-1], run.u1.mean(axis=1))
held.set(title="The crowd's holding", xlabel="hours", ylabel="share of a typical order")
sold.set(title="Sold at each step", xlabel="hours")
held.legend()
figure.savefig("execution.png", dpi=110)
