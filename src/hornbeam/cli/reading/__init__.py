"""Reading the features, targets and weights in a user's file."""
