"""Quinlan's methods: ID3, C4.5 and C5.0. They share one grower, one pruner and one maker of rules."""
