"""What the grower asks of its features."""

from typing import NamedTuple, Protocol

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.jit import dispatched, helper
from hornbeam.jit.chance import below
from hornbeam.jit.lanes import smaller

# In a table this wide, of which few features are tried, finding all that vary would cost more than the search.
_PROBE_FROM_FEATURES = 256
_PROBES_PER_FEATURE = 4


class RankLookup(NamedTuple):
    """From ranks back to values: rank r of feature f stands for ``values[value_start[f] + r]``.

    A feature may list no values, to save memory. They are then read from the table, by row.
    """

    values: Floats
    value_start: Longs
    missing_rank: Ints  # above every other rank of the feature


class AnyColumns(Protocol):
    """The methods behind the functions below, which kernels call instead. The other functions have defaults."""

    @property
    def lookup(self) -> RankLookup: ...
    def varies(self, feature: int, rows: Longs) -> bool: ...
    def list_varying(self, rows: Longs, allowed: Longs, out: Ints) -> int: ...
    def list_ranks(self, feature: int, rows: Longs, ranks: Longs) -> None: ...


@dispatched
def enter(columns: AnyColumns, rows: Longs, n_probes: int) -> None:
    """Make `rows` the current node, about which `varies` will be asked up to `n_probes` times."""


@dispatched
def fetch(columns: AnyColumns, rows: Longs) -> None:
    """Ask for all that is known of these rows to be brought into the cache, as their subtree is about to grow."""


@dispatched
def varies(columns: AnyColumns, feature: int, rows: Longs) -> bool:
    """Return whether the rows differ in a feature. Missing counts as a value."""
    return columns.varies(feature, rows)


@dispatched
def list_varying(columns: AnyColumns, rows: Longs, allowed: Longs, out: Ints) -> int:
    """Write the `allowed` features that vary, in ascending order, and return how many there are."""
    return columns.list_varying(rows, allowed, out)


@dispatched
def list_ranks(columns: AnyColumns, feature: int, rows: Longs, ranks: Longs) -> None:
    """Write every row's rank at its position."""
    columns.list_ranks(feature, rows, ranks)


@dispatched
def zero_rank(columns: AnyColumns, feature: int) -> int:
    """Return the rank of the rows that are not stored."""
    return 0


class FeatureDraw(NamedTuple):
    """The workspace for choosing a node's features."""

    allowed: Longs  # one bit per feature
    features: Ints  # those drawn, and then the others that vary


def feature_bits(chosen: Bools) -> Longs:
    """Pack one flag per feature into 64-bit words."""
    return np.packbits(np.append(chosen, np.zeros(-len(chosen) % 64, bool)), bitorder="little").view(np.int64)


@helper
def is_allowed(allowed: Longs, feature: int) -> bool:
    return bool((allowed[feature >> 6] >> (feature & 63)) & 1)  # bit feature % 64 of word feature // 64


@helper
def draw_features(columns: AnyColumns, draw: FeatureDraw, rows: Longs, wanted: int, seed: int) -> tuple[int, int]:
    """Put up to `wanted` random features that vary at the start of ``draw.features``, in random order.

    Return how many were drawn, and how many vary; those follow the drawn ones. The second number is -1 where
    probing found enough. The draw depends on the seed and on which features vary, never on their storage.
    """
    allowed, features = draw
    n_features = len(columns.lookup.missing_rank)
    n_probes = _PROBES_PER_FEATURE * wanted + 16
    if n_features < _PROBE_FROM_FEATURES or 4 * n_probes > n_features:
        n_probes = 0
    enter(columns, rows, n_probes)
    if n_probes and _probe(columns, draw, rows, wanted, n_probes, seed):
        return wanted, -1
    n_varying = list_varying(columns, rows, allowed, features)
    wanted = smaller(wanted, n_varying)
    for i in range(wanted):
        j = i + below(seed, i, n_varying - i)
        features[i], features[j] = features[j], features[i]
    return wanted, n_varying


@helper
def _probe(columns: AnyColumns, draw: FeatureDraw, rows: Longs, wanted: int, n_probes: int, seed: int) -> bool:
    """Try random features one by one, and return whether enough of them vary."""
    allowed, features, found = draw.allowed, draw.features, 0
    for probe in range(n_probes):
        feature = below(~seed, probe, len(columns.lookup.missing_rank))
        if found < wanted and is_allowed(allowed, feature) and varies(columns, feature, rows):
            allowed[feature >> 6] ^= 1 << (feature & 63)  # clears its bit, so that it is not drawn twice
            features[found] = feature
            found += 1
    for i in range(found):
        allowed[features[i] >> 6] ^= 1 << (features[i] & 63)
    return found == wanted
