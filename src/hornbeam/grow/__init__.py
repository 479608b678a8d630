"""Learning: from a training set to trees."""
