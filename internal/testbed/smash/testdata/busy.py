"""Parks threads deep inside varied parts of the interpreter, then aborts."""
import _thread
import functools
import itertools
import operator
import os
import random
import re
import sys
import time

THREADS = 24
parked = []


def litter(rng):
    """Leave stale return addresses on the stack."""
    rng.choice([
        lambda: compile("[x * (y + 1) for x, y in zip(a, b) if x]", "", "eval"),
        lambda: sorted(map(str, range(30)), key=len),
        lambda: repr({1: [2.5, (3, {"4"})]}),
        lambda: "%s %10.3f %r" % (1, 2, b"3"),
        lambda: None,
    ])()


def through(name, use):
    """Reach the callback through a special method."""
    return lambda then: use(type("Hook", (), {name: lambda *_: then()})())


WAYS = [
    lambda then: sorted([1], key=lambda _: then()),
    lambda then: list(map(lambda _: then(), [1])),
    lambda then: max(then() for _ in [1]),
    lambda then: re.sub("a", lambda _: then(), "a"),
    lambda then: functools.reduce(lambda *_: then(), [1, 2]),
    lambda then: functools.lru_cache(None)(then)(),
    lambda then: functools.partial(then)(),
    lambda then: tuple(itertools.chain(itertools.starmap(then, [()]))),
    lambda then: exec("then()", {"then": then}),
    lambda then: type("Made", (), {"__init__": lambda _: then()})(),
    through("__repr__", lambda hook: "%r" % [{1: hook}]),
    through("__format__", lambda hook: "{:>4}".format(hook)),
    through("__hash__", lambda hook: {(1, hook): 2}),
    through("__getattr__", operator.attrgetter("a.b")),
    through("__index__", lambda hook: bytes([hook])),
    through("__add__", lambda hook: sum([1], hook)),
    through("__iter__", lambda hook: ",".join(hook)),
    through("__gt__", lambda hook: min(hook, 1)),
]


def status_of(thread):
    with open(f"/proc/self/task/{thread}/stat", "rb") as file:
        return file.read()


def descend(rng, depth):
    litter(rng)
    if depth == 0:
        parked.append(_thread.get_native_id())
        time.sleep(3600)
    return rng.choice(WAYS)(lambda: descend(rng, depth - 1))


# No thread is interrupted, so each leaves the same litter in every run.
sys.setswitchinterval(3600)
_thread.stack_size(512 << 10)
for seed in range(THREADS):
    _thread.start_new_thread(descend, (random.Random(seed), 2 + seed % 5))
while len(parked) < THREADS:
    time.sleep(0.05)
for thread in parked:
    while b") S " not in status_of(thread):
        time.sleep(0.001)
os.abort()
