"""Ways to find a node's cut. All but the random one give the same, exact, answer."""
