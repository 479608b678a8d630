"""Asking what a model is."""

from hornbeam.model.model import Model


def score_name(model: Model) -> str:
    """Return what a classifier's scores are called."""
    return "probability" if model.link is None else model.link.score_name
