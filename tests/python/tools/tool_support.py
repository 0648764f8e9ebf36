"""Runs the `azolla` command, and makes the models that several tools' tests use."""

import json
import subprocess

import onnx
import support

from azolla.__main__ import PROGRAM


def command(*arguments, code=0):
    result = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    return result


def report(*arguments, code=0):
    return json.loads(command(*arguments, "--json", code=code).stdout)


def weights(*shape, seed=0):
    return support.normal(*shape, seed=seed) / 4


def save(model, path="model.onnx", **options):
    onnx.save(model, path, **options)
    return path


def shape_of(value):
    axes = value.type.tensor_type.shape.dim
    return [axis.dim_value if axis.HasField("dim_value") else axis.dim_param for axis in axes]


def perceptron(opset=17):
    return support.parse(
        """(float[batch, 64] x) => (float[batch, 16] y) {
            [first] product = MatMul(x, w1)
            [bias] sum = Add(product, b1)
            [rectify] hidden = Relu(sum)
            [second] y = Gemm<transB = 1>(hidden, w2, b2)
        }""",
        opset,
        w1=weights(64, 96),
        b1=weights(96),
        w2=weights(16, 96),
        b2=weights(16),
    )
