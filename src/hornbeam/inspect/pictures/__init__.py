"""Pictures of a tree, and plots of a model."""
