"""Timing and printing, for all benchmarks."""

import time

import numpy as np


def fastest(work, budget=1.0):
    """Return the shortest of at least two runs in seconds, and the last result. The first run may compile."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 200):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


class Comparison:
    """Prints hornbeam's time beside a peer's, case by case, and the ratios' geometric mean."""

    def __init__(self, title, peer):
        self.ratios = []
        print(f"\n{title:44}{'hornbeam s':>13}{peer + ' s':>18}{'ratio':>9}")

    def time(self, case, ours, theirs, budget=1.0):
        """Time two callables, print a line, and return their results."""
        (our_time, our_result), (their_time, their_result) = fastest(ours, budget), fastest(theirs, budget)
        self.add(case, our_time, their_time)
        return our_result, their_result

    def add(self, case, our_time, their_time):
        self.ratios.append(their_time / our_time)
        print(f"{case:44}{our_time:13.4g}{their_time:18.4g}{self.ratios[-1]:9.2f}", flush=True)

    def finish(self):
        print(f"{'geometric mean':75}{np.exp(np.log(self.ratios).mean()):9.2f}")
