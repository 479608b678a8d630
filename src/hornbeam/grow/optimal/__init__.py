"""The search for the best tree of a given depth.

Every column becomes one or more *orderings* of the rows, and a split is a *cut* of an ordering: the number of
rows that go left. A tree's *cost* is its loss plus a price for each leaf. A *floor* is a lower bound on a cost.
Floors ignore a leaf's least size, because only then can more rows never make the best tree cheaper.
"""
