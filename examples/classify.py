"""Classifies two flowers. Usage: python classify.py iris.onnx"""

import sys

import numpy as np

import azolla

SPECIES = ["setosa", "versicolor", "virginica"]

session = azolla.InferenceSession(sys.argv[1])
flowers = np.array([[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.8, 2.3]], np.float32)
(probabilities,) = session.run(None, {"measurements": flowers})

for row in probabilities:
    print(f"{SPECIES[row.argmax()]} {row.max():.2f}")
