"""Reading a model: rules, explanations, importances and pictures."""
