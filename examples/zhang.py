"""The two cases of Zhang, Yang and Başar (2019), under the three nested rules.

Case 1's equilibrium lies inside the projection's set, so projected steps reach it.
Case 2's lies outside: they stop on the boundary, and only unprojected steps get there.
Player 2 has one input, so the automatic natural step is the Gauss-Newton step.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mflq

figure, grid = plt.subplots(2, 2, figsize=(10, 6.5), sharex=True, layout="constrained")
for case, (gaps, margins) in enumerate(grid.T, start=1):
    game = mflq.Game.load(Path(__file__).with_name(f"zhang-{case}.yaml"))
    exact = mflq.solve(game).policy
    for color, method in enumerate(("gradient", "natural", "gauss-newton")):
        for project in (True, False) if case == 2 else (True,):
            result = mflq.train(game, method=method, project=project, iterations=1000)
            history = result.history
            label = f"{method}, projected" if project else method
            print(f"case {case}, {label}: converged {result.converged} in {len(history.cost) - 1}")

            # Unlike a subtraction of costs, the cost difference keeps a small gap's digits.
            gap = [-mflq.cost_difference(game, exact, history.policy(i)) for i in history.iteration]
            net = game.Q - history.K2.transpose(0, 2, 1) @ game.R2 @ history.K2
            margin = np.linalg.eigvalsh(net)[:, 0]
            line = f"C{color}" + ("-" if project else "--")
            width = 4.0 - 1.3 * color  # so that a line shows round another that it equals
            gaps.semilogy(history.iteration, gap, line, linewidth=width, label=label)
            margins.plot(history.iteration, margin, line, linewidth=width)

    published = {1: 0.8739, 2: -0.0011}[case]
    margins.axhline(published, color="black", linewidth=0.7, label=f"published: {published}")
    gaps.set(title=f"Case {case}", ylabel="cost gap", ylim=(1e-14, 1))
    margins.set(xlabel="steps of the leader", ylabel="least eigenvalue of $Q - K_2^T R_2 K_2$")
    margins.set_xscale("symlog", linthresh=1, linscale=0.3)
    margins.set_xlim(0, 1000)
    gaps.legend(fontsize="small", loc="upper right" if case == 1 else "lower center")
    margins.legend(fontsize="small")

figure.savefig("zhang.png")
