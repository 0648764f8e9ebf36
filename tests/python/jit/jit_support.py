"""Sessions in which the JIT provider must run every node."""

import support

import azolla

JIT = "JitExecutionProvider"


def load_strictly(model, optimize=True, threads=2, provider=JIT):
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if not optimize:
        options.graph_optimization_level = azolla.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = azolla.InferenceSession(model.SerializeToString(), options, [provider])
    assert session.get_providers()[0] == JIT
    return session


def run_on_cpu(model, feeds):
    return support.load(model, providers=[]).run(None, feeds)
