"""The runtimes under comparison, behind one interface."""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from bench import cache
from bench.calls import Tensors

SUBJECT = "azolla"
CACHED = "azolla-cached"  # With a cache folder; only `bench.reload` uses it.
JIT = "azolla-jit"
DNNL = "azolla-dnnl"
BASELINE = "onnxruntime"
TITLES = {SUBJECT: "Azolla", JIT: "JIT", DNNL: "oneDNN", BASELINE: "ORT", "openvino": "OpenVINO"}

# Azolla with another provider ahead of the CPU. These run only when they are asked for.
PROVIDERS = {JIT: "JitExecutionProvider", DNNL: "DnnlExecutionProvider"}
DEFAULT_ENGINES = [engine for engine in TITLES if engine not in PROVIDERS]


class Engine(Protocol):
    """Constructing an engine imports its package, and no more."""

    version: str
    output_names: list[str]

    def load(self, path: Path, threads: int, only_input: Tensors | None) -> None:
        """Loads a model. Where `only_input` is given, no other shapes will be run."""

    def bind(self, feeds: Tensors) -> Callable[[], Any]:
        """Returns the engine's own call, whose result holds the outputs by position.

        No Python of ours runs inside it: some models take only microseconds.
        """


def create(name: str) -> Engine:
    if name == CACHED:
        return _InferenceSession(SUBJECT, cache_folder=cache.root() / "packed-weights")
    if name in PROVIDERS:
        return _InferenceSession(SUBJECT, PROVIDERS[name])
    return _OpenVino() if name == "openvino" else _InferenceSession(name)


class _InferenceSession:
    """ONNX Runtime, or Azolla through the same API. Options not given are the defaults."""

    def __init__(
        self, package: str, provider: str = "CPUExecutionProvider", **options: object
    ) -> None:
        self._provider = provider
        self._package = importlib.import_module(package)
        if provider not in self._package.get_available_providers():
            raise RuntimeError(f"{provider} is unavailable: see `azolla devices`")
        self._options = options
        self.version = str(getattr(self._package, "__version__", "unknown"))
        self.output_names: list[str] = []

    def load(self, path: Path, threads: int, only_input: Tensors | None) -> None:
        options = self._package.SessionOptions()
        for name, value in (self._options | {"intra_op_num_threads": threads}).items():
            setattr(options, name, value)
        self._session = self._package.InferenceSession(str(path), options, [self._provider])
        self.output_names = [output.name for output in self._session.get_outputs()]

    def bind(self, feeds: Tensors) -> Callable[[], Any]:
        return functools.partial(self._session.run, None, feeds)


class _OpenVino:
    """OpenVINO at its best for latency: static shapes if it can, and no copies in or out."""

    def __init__(self) -> None:
        # Importing OpenVINO sends usage statistics, unless it cannot import their package.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        self._package = importlib.import_module("openvino")
        self.version = str(self._package.__version__).split("-")[0]
        self.output_names: list[str] = []

    def load(self, path: Path, threads: int, only_input: Tensors | None) -> None:
        core = self._package.Core()
        model = core.read_model(path)
        if only_input is not None:
            try:
                model.reshape({name: list(tensor.shape) for name, tensor in only_input.items()})
            except RuntimeError:
                model = core.read_model(path)
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        # A tensor may have several names, but the result node has the ONNX output's.
        results = [result.get_friendly_name() for result in model.get_results()]
        self.output_names = [name.removesuffix("/sink_port_0") for name in results]

    def bind(self, feeds: Tensors) -> Callable[[], Any]:
        return functools.partial(self._request.infer, feeds, share_inputs=True, share_outputs=True)
