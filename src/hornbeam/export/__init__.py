"""A model in other forms: text, DOT, SQL, ONNX and scikit-learn's classes."""
