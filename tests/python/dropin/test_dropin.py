"""`python -m azolla.dropin`, with the real ONNX Runtime installed beside it."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state

from bench.libraries.comparison import compare

IRIS = Path(__file__).parents[3] / "examples" / "iris.onnx"


def launch(*arguments, python=(), **keywords):
    command = [sys.executable, *python, "-m", "azolla.dropin", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **keywords)


def succeeds(code, *arguments, **keywords):
    result = launch("-c", textwrap.dedent(code), *arguments, **keywords)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_script_and_its_spawned_worker_use_azolla(tmp_path):
    script = """
        import multiprocessing, sys
        import onnxruntime as ort

        def classify(path):
            session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
            (scores,) = session.run(None, {"measurements": [[6.7, 3.0, 5.8, 2.3]]})
            return f"{ort.get_build_info().split()[0]} {scores.argmax()}"

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(classify(sys.argv[1]), pool.apply(classify, sys.argv[1:2]), *sys.argv[2:])
            sys.exit(7)
    """
    (tmp_path / "my app.py").write_text(textwrap.dedent(script))
    result = launch("--verbose", "my app.py", IRIS, "--path", "-m", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, "Azolla 2 Azolla 2 --path -m\n")
    loads = [line for line in result.stderr.splitlines() if f"loaded {IRIS} on CPU" in line]
    assert len({line.partition("]")[0] for line in loads}) == 2


def test_a_module_with_the_interpreters_options(tmp_path):
    code = "import sys, onnxruntime; print(__name__, sys.flags.optimize, onnxruntime.__version__)"
    (tmp_path / "app.py").write_text(code)
    result = launch("-m", "app", python=["-X", "utf8", "-O"], cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("__main__ 1 1.24.2\n", "")


def test_a_command_on_the_path():
    folder = launch("--path").stdout.strip()
    assert (Path(folder) / "onnxruntime" / "__init__.py").exists()
    paths = launch("printenv", "PYTHONPATH").stdout.strip().split(os.pathsep)
    assert paths == [folder, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]


def test_a_command_by_its_path(tmp_path):
    (tmp_path / "app.py").write_text("import onnxruntime; print(onnxruntime.__version__)")
    (tmp_path / "start.sh").write_text('#!/bin/sh\nexec "$1" app.py')
    for file in tmp_path.iterdir():
        file.chmod(0o755)
    for command in (["app.py"], [sys.executable, "app.py"], ["--", "start.sh", sys.executable]):
        assert launch(*command, cwd=tmp_path).stdout == "1.24.2\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name the program"), (["-I", "app.py"], "-I"), (["absent.py"], "absent.py")],
)
def test_wrong_arguments(arguments, message):
    result = launch(*arguments)
    assert result.returncode == 2 and message in result.stderr


def test_what_libraries_import():
    errors = [
        name
        for name, item in vars(onnxruntime_pybind11_state).items()
        if isinstance(item, type) and issubclass(item, Exception)
    ]
    code = """
        import importlib.metadata, importlib.util, sys
        import azolla, onnxruntime
        from onnxruntime.capi import _pybind_state, onnxruntime_pybind11_state as state
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession, OrtValue
        import onnxruntime.backend

        assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
        assert importlib.util.find_spec("onnxruntime").origin == onnxruntime.__file__
        assert InferenceSession is onnxruntime.InferenceSession is azolla.InferenceSession
        assert onnxruntime.capi._pybind_state.Fail is azolla.Fail
        offered = onnxruntime.get_available_providers()
        assert offered == azolla.get_available_providers()
        assert offered[0].removesuffix("ExecutionProvider") in ("CUDA", "ROCM", "CPU")
        assert onnxruntime.backend.prepare is azolla.backend.prepare
        assert all(issubclass(getattr(state, name), azolla.AzollaError) for name in sys.argv[1:])
    """
    succeeds(code, *errors)


def test_type_helper():
    code = """
        import sys, onnxruntime
        from onnxruntime.transformers.io_binding_helper import TypeHelper

        session = onnxruntime.InferenceSession(sys.argv[1])
        assert TypeHelper.get_input_type(session, "measurements") == "tensor(float)"
        assert set(TypeHelper.get_io_onnx_type_map(session).values()) == {1}
        for name in "float", "float16", "double", "int64", "bool":
            print(TypeHelper.ort_type_to_numpy_type(f"tensor({name})").__name__)
    """
    assert succeeds(code, IRIS).split() == ["float32", "float16", "float64", "int64", "bool"]


def test_onnxruntimes_python_tools_work_without_its_engine(tmp_path):
    code = """
        import sys, onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(sys.argv[1], "small.onnx")
        session = onnxruntime.InferenceSession("small.onnx")
        assert session.run(None, {"measurements": [[6.7, 3.0, 5.8, 2.3]]})[0].argmax() == 2
        files = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
        assert not [file for file in files if file.startswith(sys.argv[2])]
    """
    succeeds(code, IRIS, Path(onnxruntime.__file__).parent / "capi", cwd=tmp_path)


def test_training_is_azollas():
    code = """
        import onnxruntime.training.api as api
        from onnxruntime.training import artifacts
        print(api.__name__, artifacts.__name__)
    """
    assert succeeds(code).split() == ["azolla.training.api", "azolla.training.artifacts"]


def test_rapidocr_reads_the_same_text():
    """The comparison raises if the engine is the wrong one or the answers differ."""
    assert compare(Path(sys.executable), "rapidocr", rounds=0).difference < 1e-3
