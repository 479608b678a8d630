"""Pessimistic error counts: an upper confidence limit on the errors that a leaf or rule will make."""

import math
from statistics import NormalDist
from typing import NamedTuple

from hornbeam.jit import helper


class Pessimism(NamedTuple):
    log_confidence: float  # the logarithm of `Method.confidence`
    z: float  # the normal deviate of the upper limit

    @classmethod
    def at(cls, confidence: float) -> "Pessimism":
        return cls(math.log(confidence), -NormalDist().inv_cdf(confidence))


@helper
def expected_errors(pessimism: Pessimism, n: float, errors: float) -> float:
    """Return the errors to expect of a weight of `n`, of which `errors` was wrong in training."""
    if not n > 0:
        return 0.0
    z, counted = pessimism.z, max(errors, 1.0)
    limit = max(n, counted)
    if errors > 0 and counted + 0.5 < n:
        rate = (counted + 0.5) / n
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        limit = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)
    if errors >= 1:
        return limit
    # The normal approximation fails below one error, where the limit for none is known exactly.
    flawless = -n * math.expm1(pessimism.log_confidence / n)
    return flawless + errors * (limit - flawless)
