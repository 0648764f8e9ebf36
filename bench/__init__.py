"""Checks and times Azolla beside ONNX Runtime and OpenVINO. Run it as `python -m bench`."""

import os

# ONNX Runtime would send usage statistics.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
