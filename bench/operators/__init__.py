"""Times single operators, by family, beside ONNX Runtime."""
