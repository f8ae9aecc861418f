"""Times our call beside a peer's and prints the JSON lines that the driver reads.

Import this before NumPy: it gives the numerical libraries one thread, and lets
OpenBLAS pick its own kernels. With MFLQ_KERNELS=avx2 it holds them all to AVX2.
"""

import json
import os
import time
import timeit
from collections.abc import Callable

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[name] = "1"

KERNELS = os.environ.get("MFLQ_KERNELS") or "native"
if KERNELS == "avx2":
    os.environ.update(
        OPENBLAS_CORETYPE="Haswell",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
        NUMBA_CPU_NAME="x86-64-v3",
        NUMBA_CPU_FEATURES="",
        XLA_FLAGS="--xla_cpu_max_isa=AVX2",
    )

Work = Callable[[], object] | timeit.Timer
"""A function to call, or a Timer for a statement so brief that a call would distort it."""

ROUNDS = 7


def best_times(*works: Work, seconds: float = 0.1) -> list[float]:
    """Return each work's least time in ns, spending about `seconds` on each.

    The works take turns, so that a busy moment of the machine falls on all alike.
    """
    timers = [work if isinstance(work, timeit.Timer) else timeit.Timer(work) for work in works]
    counts = [_calls_in(timer, seconds / ROUNDS) for timer in timers]
    turns = list(zip(timers, counts, strict=True))
    rounds: list[list[float]] = []
    deadline = time.monotonic() + 4 * seconds * len(works)
    # Slow works get fewer turns.
    while len(rounds) < 2 or (len(rounds) < ROUNDS and time.monotonic() < deadline):
        rounds.append([timer.timeit(count) / count for timer, count in turns])
    return [1e9 * min(times) for times in zip(*rounds, strict=True)]


def _calls_in(timer: timeit.Timer, seconds: float) -> int:
    count = 1
    while (spent := timer.timeit(count)) < seconds / 4:
        count *= 4
    return max(1, round(count * seconds / spent))


def report(
    work: str, size: object, peer: str, ours: float, theirs: float, **targets: float
) -> None:
    """Print one measurement, in ns. `target` and `mean_target` are least ratios theirs/ours."""
    line = {"work": work, "size": str(size), "peer": peer, "ours": ours, "theirs": theirs}
    print(json.dumps(line | targets), flush=True)


def compare(
    work: str,
    size: object,
    peer: str,
    ours: Work,
    *theirs: Work,
    seconds: float = 0.1,
    **targets: float,
) -> None:
    """Time ours beside the peer's ways of doing the same work, and report its best."""
    our_time, *their_times = best_times(ours, *theirs, seconds=seconds)
    report(work, size, peer, our_time, min(their_times), **targets)
