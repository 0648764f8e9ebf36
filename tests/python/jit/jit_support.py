"""Sessions in which the JIT provider must run every node."""

import pytest
import support

import azolla

JIT = "JitExecutionProvider"

needs_llvm = pytest.mark.skipif(
    JIT not in azolla.get_available_providers(), reason="this build has no JIT compiler"
)


def load_strictly(model, optimize=True, threads=2, provider=JIT):
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if not optimize:
        options.graph_optimization_level = azolla.GraphOptimizationLevel.ORT_DISABLE_ALL
    return azolla.InferenceSession(model.SerializeToString(), options, [provider])


def run_on_cpu(model, feeds):
    return support.load(model, providers=[]).run(None, feeds)
