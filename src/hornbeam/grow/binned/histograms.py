"""Adding rows to a histogram, and turning it into running sums."""

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.grow.binned.table import MISSING_BIN
from hornbeam.grow.binned.words import WordLayout, count_in, gradient_in, hessian_in
from hornbeam.jit import helper, prefetch
from hornbeam.jit.lanes import FLOATS, load, store
from hornbeam.jit.shuffles import last_of, running_sum

# The bins from one bundle to the next while filling. With exactly 256, all bundles' first bins would compete for
# one set of the cache.
STRIDE = MISSING_BIN + 1 + FLOATS
CHUNK = 1024  # rows that are added together

_WIDEST = 8  # bundles in one pass over a chunk
_RARE = 10  # rows; a level with fewer has no place in a tree's order


@helper
def fill(by_row: Bytes, width: int, rows: Ints, words: Longs, spare: Longs, bins: Longs) -> int:
    """Add some rows' words to their bins, and return their sum. `spare` has two lines of room for them."""
    offsets, own = spare[0], spare[1][: len(rows)]
    total = 0
    for i in range(len(rows)):
        offsets[i], own[i] = rows[i] * width, words[rows[i]]
        total += own[i]
        prefetch(by_row, offsets[i])
        prefetch(by_row, offsets[i] + width - 1)
    done, n_passes = 0, (width + _WIDEST - 1) // _WIDEST
    for passes_left in range(n_passes, 0, -1):
        count = (width - done) // passes_left
        codes, first = by_row[done:], bins[done * STRIDE :]
        # With a constant count, each call becomes a loop without branches.
        if count == 8:
            _fill_some(codes, offsets, own, first, 8)
        elif count == 7:
            _fill_some(codes, offsets, own, first, 7)
        elif count == 6:
            _fill_some(codes, offsets, own, first, 6)
        elif count == 5:
            _fill_some(codes, offsets, own, first, 5)
        elif count == 4:
            _fill_some(codes, offsets, own, first, 4)
        else:
            _fill_some(codes, offsets, own, first, count)
        done += count
    return total


@helper
def _fill_some(codes: Bytes, offsets: Longs, words: Longs, bins: Longs, count: int) -> None:
    for i in range(len(words)):
        row, word = codes[offsets[i] :], words[i]
        bins[row[0]] += word
        if count > 1:
            bins[STRIDE + row[1]] += word
        if count > 2:
            bins[2 * STRIDE + row[2]] += word
        if count > 3:
            bins[3 * STRIDE + row[3]] += word
        if count > 4:
            bins[4 * STRIDE + row[4]] += word
        if count > 5:
            bins[5 * STRIDE + row[5]] += word
        if count > 6:
            bins[6 * STRIDE + row[6]] += word
        if count > 7:
            bins[7 * STRIDE + row[7]] += word


@helper
def gather_shards(filled: Longs, bundle: int, n_bins: int) -> Longs:
    """Add a bundle's bins of all shards to those of the first, clear the others, and return the sums."""
    bins: Longs = filled[0][bundle * STRIDE :]
    for shard in range(1, len(filled)):
        other = filled[shard][bundle * STRIDE :]
        for b in range(0, n_bins, FLOATS):
            store(bins, b, load(bins, b) + load(other, b))
            store(other, b, 0)
        other[MISSING_BIN] = 0
    return bins


@helper
def accumulate(bins: Longs, sums: Longs) -> None:
    """Write the running sums of a column's bins, and clear those. The missing rows are what the sums lack."""
    bins[MISSING_BIN] = passed = 0
    for b in range(0, len(sums), FLOATS):
        running = running_sum(load(bins, b))
        store(sums, b, running + passed)
        store(bins, b, 0)
        passed += last_of(running)


@helper
def order_levels(layout: WordLayout, bins: Longs, prior: float, keys: Floats, places: Ints) -> None:
    """Give each level of a category its place by mean gradient, or -1 if it is rare."""
    for level in range(len(places)):
        word = bins[level]
        keys[level] = gradient_in(layout, word) / (hessian_in(layout, word) + prior)
        places[level] = 0 if count_in(layout, word) >= _RARE or hessian_in(layout, word) >= prior else -1
    for level in range(len(places)):
        if places[level] >= 0:
            place, key = 0, keys[level]
            for other in range(len(places)):
                place += (places[other] >= 0) & ((keys[other] < key) | ((keys[other] == key) & (other < level)))
            places[level] = place


@helper
def reorder(bins: Longs, places: Ints, spare: Longs) -> None:
    """Move each level's bin to its place. Levels without one count as missing."""
    for level in range(len(places)):
        spare[level], bins[level] = bins[level], 0
    for level in range(len(places)):
        bins[places[level] & MISSING_BIN] = spare[level]
