"""Checks and times Azolla beside ONNX Runtime and OpenVINO. Run it as `python -m bench`."""
