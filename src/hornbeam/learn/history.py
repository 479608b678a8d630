"""What a booster notes of its rounds."""

from typing import NamedTuple

from hornbeam.arrays import Floats


class History(NamedTuple):
    """Each list of losses starts with that before the first round. One that was not asked for is empty."""

    seed: int  # which a warm start goes on with, so that it holds out the same rows
    trees_per_round: int
    training: Floats  # the mean loss of the rows that the round grew on
    validation: Floats  # of the held-out rows
    out_of_bag: Floats  # of the training rows that the round did not draw
