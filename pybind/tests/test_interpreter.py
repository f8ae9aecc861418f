"""Go as a guest in Python: signals, threads, forks and exit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from problems import run_python

import mflq

PRELUDE = """
import gc, os, signal, threading, time
import numpy as np
import mflq
game = mflq.Game(A=0.5, B1=1, B2=1, Q=1, R1=1, R2=9, gamma=0.9)
policy = mflq.solve(game).policy
rng = np.random.default_rng(0)
A, B = rng.standard_normal((2, 512, 512)) / 22
def forever(**options):
    return mflq.train(game, method="gradient", step=1e-12, iterations=10**12, **options)
"""

# Each would run for hours.
ENDLESS = [
    "forever()",
    "forever(scheme='alternating', inner_steps=10**12)",
    "mflq.train(game, oracle='mkv', samples=1e15)",
    "mflq.train(game, oracle=lambda *batch, **options: time.sleep(1e4))",
    "mflq.simulate(game, policy, rollouts=10**12)",
    "mflq.solve([mflq.Game(A=A, B1=B, Q=1, R1=1)] * 10**4)",
    "[mflq.dare(A, B, 1, 1) for _ in range(10**4)]",
]


@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_stops_long_work(call):
    # The timer's thread runs only if the call has released the GIL.
    script = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    print(mflq.train(game).converged)
"""
    assert run_python(PRELUDE + script) == "True\n"


@pytest.mark.parametrize("oracle", ["model", "mkv"])
def test_progress_is_reported_on_the_callers_thread(game, oracle):
    class Enough(Exception):
        pass

    def progress(done, total):
        if done:
            raise Enough(total, threading.get_ident())

    with pytest.raises(Enough) as caught:
        endless = {"step": 1e-12, "iterations": 10**12} if oracle == "model" else {"samples": 1e12}
        mflq.train(game, oracle=oracle, method="natural", progress=progress, **endless)
    assert caught.value.args == (10**12, threading.get_ident())


def test_a_bar_is_shown_only_if_asked_for_or_on_a_terminal(game, capsys, monkeypatch):
    monkeypatch.setattr("mflq._progress.QUIET_SECONDS", 0)
    for progress in (None, True):
        mflq.train(game, oracle="mkv", samples=1e7, workers=1, progress=progress)
        assert ("training" in capsys.readouterr().err) == bool(progress)


def test_threads_may_share_objects(game):
    solution, result = mflq.solve(game), mflq.train(game)

    def work(_):
        costs = mflq.train(game).cost, mflq.evaluate(game, solution.policy).cost
        return *costs, result.history.cost[-1], solution.certificate.saddle

    with ThreadPoolExecutor(8) as threads:
        (outcome,) = set(threads.map(work, range(400)))
    assert outcome == pytest.approx([solution.cost] * 3 + [True])


def test_a_forked_child_gets_an_error_only_if_it_calls_in():
    script = """
controller = mflq.Controller(policy)
if os.fork() == 0:
    for call in (lambda: mflq.train(game), lambda: mflq.dlyap(0, 1), lambda: controller.step(0, 0)):
        try:
            call()
        except mflq.Error as error:
            print("spawn" in str(error), flush=True)
    del game, policy, controller
    gc.collect()
else:
    print(os.wait()[1], mflq.train(game).converged)
"""
    assert run_python(PRELUDE + script).split() == ["True", "True", "True", "0", "True"]


def test_a_pool_of_forked_workers_reports_the_error():
    script = """
import multiprocessing
with multiprocessing.get_context("fork").Pool(1) as pool:
    for work, *args in (
        (mflq.evaluate, game, policy),
        (mflq.Controller(policy).step, 0, 0),
        (repr, mflq.Simulator(game)),
    ):
        try:
            pool.apply_async(work, args).get(timeout=30)
        except mflq.Error as error:
            print("spawn" in str(error))
"""
    assert run_python(PRELUDE + script).split() == ["True"] * 3


def test_python_may_exit_while_threads_are_in_go():
    script = """
def often():
    while True:
        mflq.solve(game).policy.K1, mflq.dlyap(A[:60, :60], 1)
for work in (forever, often, often, lambda: mflq.train(game, oracle="mkv", samples=1e15)):
    threading.Thread(target=work, daemon=True).start()
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
slow = SlowExit()
time.sleep(0.1)
print("done")
"""
    assert run_python(PRELUDE + script) == "done\n"


def test_importing_leaves_python_as_it_was():
    script = """
    import gc, sys
    import mflq
    print(gc.callbacks, {"matplotlib", "tqdm", "scipy"} & set(sys.modules))
    """
    assert run_python(script) == "[] set()\n"


def test_importing_leaves_the_limit_on_open_files():
    script = """
    import resource
    limit = 200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    import mflq
    mflq.dlyap(0, 1)
    print(resource.getrlimit(resource.RLIMIT_NOFILE) == limit)
    """
    assert run_python(script) == "True\n"


LEARN = """
simulator = mflq.Simulator(game)
def learn(seed, pause):
    def oracle(*batch, **options):
        pause()
        return simulator(*batch, **options)
    return mflq.train(game, oracle=oracle, seed=seed, iterations=3 + seed).policy.K1.item()
alone = [learn(seed, lambda: None) for seed in range(3)]
"""
GEVENT = "import gevent.monkey; gevent.monkey.patch_all()"


def test_gevent_may_switch_within_an_oracle():
    script = """
jobs = [gevent.spawn(learn, seed, lambda: gevent.sleep(1e-3)) for seed in range(3)]
print([job.get() for job in jobs] == alone)
"""
    assert run_python(GEVENT + PRELUDE + LEARN + script) == "True\n"


def test_greenlets_may_end_in_any_order_or_never():
    script = """
from greenlet import getcurrent, greenlet
main, learned = getcurrent(), {}
never = greenlet(learn)
never.switch(0, main.switch)
others = [greenlet(lambda s=s: learned.update({s: learn(s, main.switch)})) for s in (0, 2)]
def take_turns():
    for other in filter(lambda other: not other.dead, others):
        other.switch()
learned[1] = learn(1, take_turns)
while len(learned) < 3:
    take_turns()
print([learned[seed] for seed in range(3)] == alone)
"""
    assert run_python(PRELUDE + LEARN + script) == "True\n"


def test_greenlets_may_switch_in_progress_and_be_killed():
    script = """
jobs = [gevent.spawn(forever, progress=lambda *_: gevent.sleep(0.01)) for _ in range(2)]
gevent.sleep(0.3)
gevent.killall(jobs)
print([type(job.value).__name__ for job in jobs])
refused = gevent.spawn(mflq.train, game, method="other")
refused.join()
print(type(refused.exception).__name__)
"""
    assert run_python(GEVENT + PRELUDE + script) == f"{['GreenletExit'] * 2}\nInputError\n"


def test_ctrl_c_stops_the_work_of_a_greenlet():
    script = """
from greenlet import greenlet
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    greenlet(forever).switch(progress=False)
except KeyboardInterrupt:
    time.sleep(0.5)
    before = time.process_time()
    time.sleep(0.5)
    print(time.process_time() - before < 0.1)
"""
    assert run_python(PRELUDE + script) == "True\n"
