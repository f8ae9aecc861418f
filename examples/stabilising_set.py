"""The set of stabilising gains is connected, but not convex.

With A = B = I, both gains below make the closed loop nilpotent, yet their midpoint
is unstable. Short steps of training take each of them to the optimum without leaving
the set, and the two trails together are a path from one gain to the other.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

import mflq

game = mflq.Game(A=np.eye(3), B1=np.eye(3), Q=1, R1=1)
first = np.array([[1.0, 0, -10], [-1, 1, 0], [0, 0, 1]])
second = np.array([[1.0, -10, 0], [0, 1, 0], [-1, 0, 1]])
best = mflq.solve(game).policy.K1


def radius(K: NDArray[np.float64]) -> float:
    return mflq.stability(game, mflq.Policy(K1=K, L1=K)).deviation.spectral_radius


def trail(K: NDArray[np.float64]) -> NDArray[np.float64]:
    return mflq.train(
        game, method="gauss-newton", step=0.005, start=mflq.Policy(K1=K, L1=K)
    ).history.K1


path = np.concatenate([trail(first), trail(second)[::-1]])
walked = np.cumsum(np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=(1, 2)))
along_path = [radius(K) for K in path]
shares = np.linspace(0, 1, 401)
along_line = [radius((1 - t) * first + t * second) for t in shares]
print(
    f"largest spectral radius: {max(along_line):.3f} on the line, {max(along_path):.3f} on the path"
)
assert max(along_path) < 1 < max(along_line)

figure, (plane, profile) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
axis = np.linspace(-0.15, 1.15, 521)
s, t = np.meshgrid(axis, axis)
slice_ = best + s[..., None, None] * (first - best) + t[..., None, None] * (second - best)
radii = abs(np.linalg.eigvals(np.eye(3) - slice_)).max(axis=-1)
plane.contourf(s, t, radii, levels=[0, 1], colors="C2", alpha=0.35)
plane.plot([1, 0], [0, 1], "C1--")
for name, point in (("$K$", (1, 0)), ("$K'$", (0, 1)), ("$K^*$", (0, 0))):
    plane.plot(*point, "ko")
    plane.annotate(name, point, xytext=(8, 8), textcoords="offset points")
plane.set(title="Stabilising gains in the plane of $K$, $K'$ and $K^*$", aspect="equal")
plane.set(xlabel="share of $K - K^*$", ylabel="share of $K' - K^*$")

profile.plot(shares, along_line, "C1--", label="the straight line")
profile.plot(walked / walked[-1], along_path, "C0", label="training's path, through $K^*$")
profile.axhline(1, color="black", linewidth=0.7)
profile.set(title="From $K$ to $K'$", xlabel="share of the way", ylabel="spectral radius")
profile.legend(loc=(0.28, 0.55))
figure.savefig("stabilising_set.png")
