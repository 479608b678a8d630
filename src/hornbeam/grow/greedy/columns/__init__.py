"""Ranked features as the grower reads them, dense or sparse."""
