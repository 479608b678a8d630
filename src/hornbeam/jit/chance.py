"""Random numbers without state: each is a hash of a seed and a counter, so no order of work can change it."""

from typing import Any

from numba import types

from hornbeam.jit.decorators import helper
from hornbeam.jit.pipeline import primitive

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STEP = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_WORD = (1 << 64) - 1


def _emit_scramble(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    seed, counter = (context.cast(builder, *pair, types.int64) for pair in zip(args, sig.args, strict=True))
    constant = seed.type
    word = builder.add(seed, builder.mul(builder.add(counter, constant(1)), constant(_STEP)))
    for shift, factor in _ROUNDS:
        word = builder.mul(builder.xor(word, builder.lshr(word, constant(shift))), constant(factor))
    return builder.lshr(word, constant(1))


@primitive(lambda seed, counter: types.int64, _emit_scramble)
def scramble(seed: int, counter: int) -> int:
    """Return 63 random bits. The high ones are the best."""
    word = (int(seed) + (int(counter) + 1) * _STEP) & _WORD
    for shift, factor in _ROUNDS:
        word = ((word ^ (word >> shift)) * factor) & _WORD
    return word >> 1


@helper
def uniform(seed: int, counter: int) -> float:
    """Return a random number in [0, 1)."""
    return (scramble(seed, counter) >> 10) * 2.0**-53


@helper
def below(seed: int, counter: int, limit: int) -> int:
    """Return a random integer in [0, limit)."""
    return int(uniform(seed, counter) * limit)
