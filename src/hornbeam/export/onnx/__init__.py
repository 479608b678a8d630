"""A model as an ONNX graph."""

from hornbeam.export.onnx.proto import to_onnx

__all__ = ["to_onnx"]
