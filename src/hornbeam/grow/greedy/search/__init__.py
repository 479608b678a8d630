"""Ways to find a node's cut. All but the random ones give the same, exact, answer."""
