"""Runs libraries that are built on ONNX Runtime, unedited, on it and on Azolla."""
