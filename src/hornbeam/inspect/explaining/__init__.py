"""Why a model answers as it does: one row in sentences, SHAP values and permutation importance."""
