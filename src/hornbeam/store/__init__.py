"""The model file, and the state that pickling shares with it. docs/model-file.md describes the format."""
