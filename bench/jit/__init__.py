"""The JIT provider beside the CPU provider and ONNX Runtime."""
