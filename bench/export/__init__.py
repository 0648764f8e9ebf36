"""Builds the model files. This package runs in the export environment, which has PyTorch."""
