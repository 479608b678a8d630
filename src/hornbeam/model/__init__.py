"""Fitted models as plain arrays, and prediction."""
