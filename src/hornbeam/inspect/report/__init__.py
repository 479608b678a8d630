"""One offline page about a fitted model."""
