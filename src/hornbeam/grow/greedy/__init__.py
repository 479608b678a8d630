"""Trees that take the best split now: CART, and the members of forests. `builder` is the way in."""
