"""The model file, whose format a pickled fit shares. docs/model-file.md describes it."""
