"""The scikit-learn classes: parameters in, model out."""
