"""Alternating against simultaneous gradient steps, on a scalar mean-field game.

Both start from zero gains with the step 0.1. Alternating takes 10 steps of player 1
to each of player 2's, for 200 rounds; simultaneous takes 2000 steps of both.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mflq

game = mflq.Game.load(Path(__file__).with_name("mean-field-game.yaml"))
exact = mflq.solve(game)
zero = mflq.Policy(K1=[[0]], L1=[[0]])
names = ("K1", "L1", "K2", "L2")

figure, (paths, by_round, by_gradient) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for color, (scheme, inner_steps, iterations, gradients) in enumerate(
    (("alternating", 10, 200, 11), ("simultaneous", None, 2000, 2))
):
    result = mflq.train(
        game,
        method="gradient",
        scheme=scheme,
        step=0.1,
        start=zero,
        inner_steps=inner_steps,
        iterations=iterations,
    )
    history = result.history
    print(f"{scheme}: {result.reason}")
    gains = np.column_stack([getattr(history, name)[:, 0, 0] for name in names])
    goal = np.array([getattr(exact.policy, name).item() for name in names])
    error = np.linalg.norm(gains - goal, axis=1) / np.linalg.norm(goal)

    paths.plot(gains[:, 0], gains[:, 2], f"C{color}.-", label=f"{scheme}, K")
    paths.plot(gains[:, 1], gains[:, 3], f"C{color}.--", label=f"{scheme}, L")
    by_round.semilogy(history.iteration, error, label=scheme)
    by_gradient.semilogy(gradients * history.iteration, error, label=scheme)

paths.plot(goal[:2], goal[2:], "k*", markersize=11, label="equilibrium")
paths.set(xlabel="player 1's gain", ylabel="player 2's gain")
by_round.set(xlabel="steps of player 2", ylabel="relative error of the gains")
by_gradient.set(xlabel="gradients of both players")
for axes in figure.axes:
    axes.legend(fontsize="small")
figure.suptitle("Alternating and simultaneous gradient steps")
figure.savefig("alternating.png")
