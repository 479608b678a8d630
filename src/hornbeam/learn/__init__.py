"""Learners, which turn a training set into a fitted model, and the metrics that score one."""
