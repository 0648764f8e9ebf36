"""Writes iris.onnx, the model that the examples run: a linear classifier of iris flowers."""

from pathlib import Path

import onnx
import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
iris (float[batch, 4] measurements) => (float[batch, 3] probabilities)
<
  float[4, 3] weights = {-0.4, 0.5, -0.1,  1.0, -0.3, -0.6,  -2.5, -0.2, 2.7,  -1.1, -0.9, 2.0},
  float[3] bias = {9.8, 2.2, -12.1}
>
{
  scores = Gemm(measurements, weights, bias)
  probabilities = Softmax(scores)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("iris.onnx"))
