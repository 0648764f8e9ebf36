"""The Python example, and the model of all the examples. CTest runs the C and C++ ones."""

import runpy
import sys
from pathlib import Path

import onnx
import onnx.parser

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_classify(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["classify.py", str(EXAMPLES / "iris.onnx")])
    runpy.run_path(str(EXAMPLES / "classify.py"))
    assert capsys.readouterr().out.split()[::2] == ["setosa", "virginica"]


def test_model_is_current():
    text = runpy.run_path(str(EXAMPLES / "make_model.py"))["MODEL"]
    assert onnx.load(EXAMPLES / "iris.onnx") == onnx.parser.parse_model(text)
