"""The Python examples, and the model that the classifiers share. CTest runs the C and C++ ones."""

import itertools
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import support

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_classify(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["classify.py", str(EXAMPLES / "iris.onnx")])
    runpy.run_path(str(EXAMPLES / "classify.py"))
    assert capsys.readouterr().out.split()[::2] == ["setosa", "virginica"]


def test_batch_ray(tmp_path):
    """Ray stays on the loopback address. Without the file it would ask which cloud it is in."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    command = [sys.executable, EXAMPLES / "batch_ray.py", EXAMPLES / "iris.onnx"]
    variables = os.environ | {
        "HOME": str(tmp_path),
        "RAY_ADDRESS": "local",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    printed = subprocess.check_output(command, env=variables, text=True, timeout=300)
    assert printed.splitlines()[-3:] == ["setosa 5000", "versicolor 0", "virginica 5000"]


def test_model_is_current():
    text = runpy.run_path(str(EXAMPLES / "make_model.py"))["MODEL"]
    assert onnx.load(EXAMPLES / "iris.onnx") == onnx.parser.parse_model(text)


def test_generate():
    """The decoder's next token is the sum of all the tokens so far, modulo 7."""
    text = """(int64[1, new] input_ids, int64[1, old] past) => (logits, present) {
        present = Concat<axis = 1>(past, input_ids)
        total = ReduceSum(present)
        next = Mod(total, seven)
        logits = Gather(one_hot, next)
    }"""
    model = support.parse(text, seven=support.i64(7), one_hot=np.eye(7, dtype=np.float32))
    tokens = runpy.run_path(str(EXAMPLES / "generate.py"))["generate"](support.load(model), [1, 2])
    assert list(itertools.islice(tokens, 4)) == [3, 6, 5, 3]
