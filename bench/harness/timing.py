"""Times contenders in turns, so that a change in the machine's speed meets all of them."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .native import Array

HOPELESS = 2  # times the fastest peer's time

Timer = Callable[[int], float]  # repeats -> seconds for all of them


@dataclass
class Runner:
    """One way in which a contender can compute a problem."""

    method: str
    time: Timer
    results: Callable[[], Mapping[str, Array]] = dict
    best: float = math.inf  # seconds for one run, in the fastest turn
    spent: float = 0.0

    def take_turn(self, seconds: float) -> None:
        repeats = max(math.ceil(seconds / self.best), 1)
        elapsed = self.time(repeats)
        self.best = min(self.best, elapsed / repeats)
        self.spent += elapsed


def python_loop(function: Callable[[], object]) -> Timer:
    def timed(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        return time.perf_counter() - start

    return timed


@dataclass(frozen=True)
class Effort:
    turn_seconds: float  # a turn repeats the work for at least this long
    turns: int  # the row ends after this many turns,
    seconds: float  # once the first contender has run for this long


def take_turns(contenders: Mapping[str, Sequence[Runner]], peers: Sequence[str], effort: Effort) -> dict[str, Runner]:
    """Each contender's fastest method.

    All take the same number of turns, so that none gains from more draws. Only those that cannot decide a ratio stop
    early: a method that is clearly behind another of its contender, and a peer that is far behind another peer.
    """
    (first,) = next(iter(contenders.values()))
    active = dict(contenders)
    for turn in itertools.count(1):
        for runner in itertools.chain(*active.values()):
            runner.take_turn(effort.turn_seconds)
        fastest = {name: min(runners, key=lambda runner: runner.best) for name, runners in contenders.items()}
        if turn >= effort.turns and first.spent >= effort.seconds:
            break
        to_beat = min((fastest[name].best for name in peers if name in fastest), default=math.inf)
        for name, runners in active.items():
            if name in peers and fastest[name].best > HOPELESS * to_beat and fastest[name].spent >= effort.seconds / 2:
                active[name] = []
            elif turn > 1:  # the first turn includes setting up
                active[name] = [runner for runner in runners if runner.best <= (1 + 1 / turn) * fastest[name].best]
    return fastest


def race(timers: Mapping[str, Timer], effort: Effort) -> dict[str, float]:
    """The seconds for one run of each contender."""
    best = take_turns({name: [Runner(name, timer)] for name, timer in timers.items()}, (), effort)
    return {name: runner.best for name, runner in best.items()}
