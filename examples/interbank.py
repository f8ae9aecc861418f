"""Inter-bank lending with a common shock and an adversary, for 10,000 banks.

After the systemic-risk model of Carmona, Fouque and Sun ("Mean field games and systemic
risk"); the adversary and the numbers are ours. A bank's log reserves x, measured from
their target, move as

    dx = [a (xbar - x) + u1 + u2] dt + own shock + common shock

Banks lend to each other at the rate a, and borrow u1 from the central bank. The
adversary withdraws -u2, and finds a run on all banks cheaper than a run on one.
The first part has their cost and deadline. The second has no end, and weighs the mean too.
Writes interbank.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import mflq

BANKS, DAYS, DT = 10_000, 3 * 252, 1 / 252
LENDING, VOLATILITY, CORRELATION = 1.0, 0.4, 0.5
DISTRESS = -0.7  # reserves at half of their target

# Their bank pays u1^2 / 2 - q u1 (xbar - x) + epsilon (xbar - x)^2 / 2 a year, and
# c (xbar - x)^2 / 2 at the end. Only the gap to the mean counts, so the barred terms cancel.
INCENTIVE, PENALTY, FINAL_PENALTY, STEPS = 1.0, 2.0, 1.0, 10_000  # q, epsilon and c
published = mflq.Game(
    A=-LENDING,
    A_bar=LENDING,
    B1=1,
    continuous=True,
    dt=1 / STEPS,
    horizon=STEPS,
    R1=0.5 / STEPS,
    S1=INCENTIVE / 2 / STEPS,
    S1_bar=-INCENTIVE / 2 / STEPS,
    Q=PENALTY / 2 / STEPS,
    Q_bar=-PENALTY / 2 / STEPS,
    Q_final=FINAL_PENALTY / 2,
    Q_final_bar=-FINAL_PENALTY / 2,
)
borrowing = mflq.solve(published).policy.K1[:, 0, 0]
early, late = borrowing[[0, 9 * STEPS // 10]]
print(f"with a deadline of a year, the gain is {early:.3f} at the start and {late:.3f} at 0.9")

market = mflq.Game(
    A=-LENDING,
    A_bar=LENDING,
    B1=1,
    B2=1,
    continuous=True,
    dt=DT,
    Q=DT,
    R1=DT,
    R2=2 * DT,
    R2_bar=-DT,
    noise_cov=VOLATILITY**2 * (1 - CORRELATION**2) * DT,
    noise_cov_common=(VOLATILITY * CORRELATION) ** 2 * DT,
    init_cov=0.01,
    init_cov_common=0,
    init_mean=-0.3,
)
level = mflq.breakdown_level(market)


def with_adversary(strength: float) -> mflq.Game:
    """Strength runs from 0, no adversary, to 1, where no policy bounds the cost."""
    return market.replace(R2=market.R2 * level / strength, R2_bar=market.R2_bar * level / strength)


def worst_cost(game: mflq.Game, policy: mflq.Policy) -> float:
    try:
        return mflq.cost(game, mflq.best_response(game, policy, player=2)) / DT
    except mflq.NoSolution:
        return np.inf


stressed = with_adversary(0.48)
policies = {
    "plain LQR": mflq.solve(market.replace(B2=None, R2=None, R2_bar=None)).policy,
    "robust": mflq.train(stressed).policy,
}

figure, axes = plt.subplot_mosaic(
    [["deadline", "deadline"], ["plain LQR", "robust"], ["distress", "sweep"]],
    figsize=(11, 10),
    layout="constrained",
)
axes["deadline"].plot(np.arange(STEPS) / STEPS, borrowing, label="gain on xbar - x")
axes["deadline"].set(title="Borrowing as the deadline nears", xlabel="years", ylabel="a year")
years = np.arange(DAYS + 1) * DT
for color, (name, policy) in zip(("C1", "C0"), policies.items(), strict=True):
    # One seed gives both policies the same shocks; each meets its own worst adversary.
    run = mflq.simulate(stressed, policy, agents=BANKS, steps=DAYS, adversary="worst-case", seed=1)
    reserves = run.x[:, :, 0]
    distressed = 100 * (reserves < DISTRESS).mean(axis=1)
    print(f"{name}: gain on the mean {policy.L1.item():.2f}, peak distress {distressed.max():.1f}%")

    low, high = np.percentile(reserves, [1, 99], axis=1)
    axes[name].fill_between(years, low, high, color=color, alpha=0.25, label="98% of banks")
    axes[name].plot(years, run.xbar, color=color, label="mean")
    axes[name].axhline(DISTRESS, color="black", linestyle=":", label="distress")
    axes[name].set(title=f"Under attack: {name}", xlabel="years", ylabel="log reserves")
    axes[name].set_ylim(-1, 1)
    axes["distress"].plot(years, distressed, color=color, label=name)
axes["distress"].set(title="Banks in distress", xlabel="years", ylabel="% of banks")

strengths = np.linspace(0.005, 0.995, 199)
games = [with_adversary(strength) for strength in strengths]
plain = np.array([worst_cost(game, policies["plain LQR"]) for game in games])
robust = [solution.cost / DT for solution in mflq.solve(games)]
collapse = strengths[np.isinf(plain)][0]
print(f"plain LQR's cost has no bound from strength {collapse:.2f}")

axes["sweep"].plot(strengths, plain, color="C1", label="plain LQR")
axes["sweep"].plot(strengths, robust, color="C0", label="robust, solved for each strength")
axes["sweep"].axvspan(collapse, 1, color="C1", alpha=0.1, label="no bound on plain LQR's cost")
axes["sweep"].axis((0, 1, 0, 0.3))
axes["sweep"].set(
    title="Worst-case cost, up to breakdown", xlabel="adversary's strength", ylabel="cost a year"
)
for panel in axes.values():
    panel.legend(loc="upper left")
figure.savefig("interbank.png", dpi=110)
