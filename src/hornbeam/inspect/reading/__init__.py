"""Reading a model: what it can do, its trees' nodes, and the arguments given beside it."""
