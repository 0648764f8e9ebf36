"""ONNX Runtime's interface. Each test runs on both engines, or compares the two."""

import abc
import inspect
import json
import queue
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import support
from onnxruntime.capi import onnxruntime_pybind11_state

import azolla

CPU = "CPUExecutionProvider"
X = support.normal(2, 3)
BIAS = support.f32([1, 2, 3])
ADDER = support.parse("(float[n, 3] x) => (float[n, 3] y) { y = Add(x, bias) }", bias=BIAS)
BYTES = ADDER.SerializeToString()


@pytest.fixture(params=[azolla, onnxruntime], ids=["azolla", "onnxruntime"])
def engine(request):
    return request.param


def both(model):
    return [x.InferenceSession(model.SerializeToString()) for x in (azolla, onnxruntime)]


def test_attributes_that_libraries_read(engine, tmp_path):
    onnx.save(ADDER, tmp_path / "m.onnx")
    from_file = engine.InferenceSession(tmp_path / "m.onnx", providers=[CPU], provider_options=[{}])
    assert (from_file._model_path, from_file._model_bytes) == (str(tmp_path / "m.onnx"), None)
    session = engine.InferenceSession(BYTES, None, [(CPU, {"unknown": 1})], disabled_optimizers=[])
    assert (session._model_path, session._model_bytes) == (None, BYTES)
    assert session._providers == session.get_providers() == [CPU]
    assert session._provider_options == session.get_provider_options() == {CPU: {}}
    assert [x.name for x in session._inputs_meta + session._outputs_meta] == ["x", "y"]
    assert str(session.get_inputs()[0]) == "NodeArg(name='x', type='tensor(float)', shape=['n', 3])"


def test_descriptions_are_the_callers_to_change(engine):
    session = engine.InferenceSession(BYTES)
    for argument in session.get_inputs() + session.get_outputs():
        argument.shape[0] = 1
    session.get_modelmeta().custom_metadata_map["mine"] = "1"
    assert [x.shape for x in {*session.get_inputs(), *session.get_outputs()}] == [["n", 3]] * 2
    assert session.get_modelmeta().custom_metadata_map == {}


def test_a_session_is_an_ordinary_class(engine):
    class Reloading(engine.InferenceSession, abc.ABC):
        def reload(self, model):
            super().__init__(model)

    session = Reloading(support.parse("(float x) => (float z) { z = Neg(x) }").SerializeToString())
    assert session.get_outputs()[0].name == "z"
    session.reload(BYTES)
    assert session.get_outputs()[0].name == "y"
    assert [*inspect.signature(session.run).parameters][:2] == ["output_names", "input_feed"]
    support.assert_same(session.run(output_names=["y"], input_feed={"x": X}), [X + BIAS])


def test_a_wrapper_stands_for_its_session_in_a_binding(engine):
    class Wrapper:
        session = engine.InferenceSession(BYTES)

        def __getattr__(self, name):
            return getattr(self.session, name)

    binding = engine.IOBinding(Wrapper())
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    Wrapper().run_with_iobinding(binding)
    support.assert_same(binding.copy_outputs_to_cpu(), [X + BIAS])


def test_loose_inputs(engine):
    text = "(float[3] x, float k, string[n] s) => (y, t) { y = Mul(x, k) t = Identity(s) }"
    session = engine.InferenceSession(support.parse(text).SerializeToString())
    column = np.array(["a", np.nan, None, 3], object)
    y, t = session.run(None, {"x": BIAS, "k": support.f32([2]), "s": column, "mask": None})
    assert (y.tolist(), t.tolist()) == ([2, 4, 6], ["a", "nan", "None", "3"])


def test_options_take_and_show_what_onnxruntimes_do(engine):
    options = engine.RunOptions()
    options.terminate = 1
    assert options.terminate is True
    level = engine.GraphOptimizationLevel.ORT_ENABLE_ALL
    assert (f"{level}", int(level)) == ("GraphOptimizationLevel.ORT_ENABLE_ALL", 99)


def test_subclass_with_attributes_of_its_own(engine):
    class Wrapper(engine.InferenceSession):
        def __init__(self, model):
            self._files = self._origin = "mine"
            super().__init__(model, providers=[CPU])

        def _load(self):
            return self.run(None, {"x": X})

    session = Wrapper(BYTES)
    session.set_providers([CPU])
    support.assert_same(session._load(), [X + BIAS])
    assert session._files == session._origin == "mine"


@pytest.mark.parametrize("name", ["CoreMLExecutionProvider", "AbacusExecutionProvider"])
def test_unavailable_provider(engine, name):
    with pytest.warns(UserWarning, match=name):
        session = engine.InferenceSession(BYTES, providers=[(name, {"device_id": 0}), CPU])
    assert session.get_providers() == [CPU]
    support.assert_same(session.run(None, {"x": X}), [X + BIAS])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "arguments", [([3], None), ([CPU], []), ([(CPU, {})], [{}]), ({CPU}, None)]
)
def test_malformed_providers(engine, arguments):
    session = engine.InferenceSession(BYTES, None, *arguments)
    assert session.get_providers() == [CPU]
    with pytest.raises(ValueError):
        engine.InferenceSession(BYTES, None, *arguments, enable_fallback=False)
    with pytest.raises(ValueError):
        session.set_providers(*arguments)


def test_set_providers_keeps_the_options(engine):
    options = engine.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    session = engine.InferenceSession(BYTES, options)
    session.set_providers([CPU], [{}])
    assert [x.shape for x in session.get_inputs() + session.get_outputs()] == [[2, 3], [2, 3]]
    support.assert_same(session.run(None, {"x": X}), [X + BIAS])


@pytest.mark.parametrize(
    "dtype",
    "float double float16 bool string int8 int16 int32 int64 uint8 uint16 uint32 uint64 bfloat16 "
    "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz".split(),
)
def test_type_strings(dtype):
    model = support.parse(f"({dtype}[?, 2, k] x) => ({dtype}[?, 2, k] y) {{ y = Identity(x) }}", 21)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "past + (new/2)"
    for session in both(model):
        (x,) = session.get_inputs()
        assert (x.type, x.shape) == (f"tensor({dtype})", [None, 2, "past + (new/2)"])


def test_open_output_shapes_are_inferred():
    text = """(float[n, 3] x, float[m, 3] w) => (float[?, ?] a, float[] b, float[k, ?] c, d, e) {
        a = Neg(x)
        b = Concat<axis = 0>(x, x)
        c = Concat<axis = 1>(x, x)
        d = Add(x, w)
        e = Shape(x)
    }"""
    ours, theirs = ([str(x) for x in s.get_outputs()] for s in both(support.parse(text)))
    assert ours == theirs


def test_lists_sequences_zipmap_and_strings():
    text = """(float[n, 2] x, seq(int64[?]) rows, string[?] words)
        => (seq(map(string, float[])) scores, seq(int64[?]) more, string[?] same) {
        scores = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x)
        more = SequenceInsert(rows, row)
        same = Identity(words)
    }"""
    feed = {"x": [[1, 2], [3, 4]], "rows": [support.i64([1, 2])], "words": np.array(["é", "b"])}
    for session in both(support.parse(text, row=support.i64([3]))):
        scores, more, same = session.run(None, feed)
        assert [x.type for x in session.get_outputs()] == [
            "seq(map(string,tensor(float)))",
            "seq(tensor(int64))",
            "tensor(string)",
        ]
        assert scores == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
        assert type(more) is list and [row.tolist() for row in more] == [[1, 2], [3]]
        assert same.dtype == object and same.tolist() == ["é", "b"]


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_attributes_and_defaults(name):
    ours, theirs = getattr(azolla, name)(), getattr(onnxruntime, name)()
    for attribute in dir(theirs):
        expected = getattr(theirs, attribute)
        if not attribute.startswith("_") and not callable(expected):
            assert getattr(ours, attribute) == getattr(expected, "value", expected), attribute
            setattr(ours, attribute, expected)


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums(name):
    ours, theirs = (
        {key: int(value) for key, value in getattr(x, name).__members__.items()}
        for x in (azolla, onnxruntime)
    )
    assert ours == theirs


def test_config_entries(engine):
    options, run_options = engine.SessionOptions(), engine.RunOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.intra_op_num_threads = -1
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session = engine.InferenceSession(BYTES, options)
    support.assert_same(session.run(None, {"x": X}, run_options), [X + BIAS])
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    for get in options.get_session_config_entry, run_options.get_run_config_entry:
        with pytest.raises(RuntimeError):
            get("absent")
    with pytest.raises(TypeError):
        options.add_session_config_entry("key", 1)
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1


def test_override_by_denotation(engine):
    model = onnx.load_from_string(BYTES)
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = engine.SessionOptions()
    options.add_free_dimension_override_by_denotation("data_batch", 2)
    session = engine.InferenceSession(model.SerializeToString(), options)
    assert session.get_inputs()[0].shape == [2, 3]
    support.assert_same(session.run(None, {"x": X}), [X + BIAS])


def test_add_initializer(engine):
    value = engine.OrtValue.ortvalue_from_numpy(-BIAS)
    options = engine.SessionOptions()
    options.add_initializer("bias", value)
    support.assert_same(engine.InferenceSession(BYTES, options).run(None, {"x": X}), [X - BIAS])


def test_folder_of_external_data(engine, tmp_path):
    model = onnx.load_from_string(BYTES)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options = engine.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    session = engine.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    support.assert_same(session.run(None, {"x": X}), [X + BIAS])


def test_optimized_model_filepath(engine, tmp_path):
    options = engine.SessionOptions()
    options.graph_optimization_level = engine.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    engine.InferenceSession(BYTES, options)
    for session in both(onnx.load(tmp_path / "saved.onnx")):
        support.assert_same(session.run(None, {"x": X}), [X + BIAS])


def test_run_async(engine):
    options = engine.SessionOptions()
    options.intra_op_num_threads = 2
    session = engine.InferenceSession(BYTES, options)
    calls = queue.Queue()
    feed, wrong = {"x": X}, {"x": BIAS}

    def callback(*arguments):
        calls.put(arguments)

    assert session.run_async(None, feed, callback, "mine") is None
    results, user_data, error = calls.get(timeout=60)
    support.assert_same(results, [X + BIAS])
    assert (user_data, error) == ("mine", "")
    session.run_async(["y"], wrong, callback, None)
    results, _, error = calls.get(timeout=60)
    assert results == [] and "x" in error
    with pytest.raises(ValueError):
        session.run_async(None, {}, callback, None)


def profiled(engine, folder):
    options = engine.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "trace")
    model, feeds = support.single_node("Add", [X, BIAS])
    session = engine.InferenceSession(model.SerializeToString(), options)
    for _ in range(2):
        session.run(None, feeds)
    return session


def test_profiling(engine, tmp_path):
    session = profiled(engine, tmp_path)
    assert session.get_profiling_start_time_ns() > 0
    path = Path(session.end_profiling())
    assert path.match(str(tmp_path / "trace_*.json"))
    events = json.loads(path.read_text())
    names = [event["name"] for event in events]
    assert names.count("model_run") == names.count("node_kernel_time") == 2
    assert {"model_loading_array", "session_initialization"} <= set(names)
    node = events[names.index("node_kernel_time")]
    assert (node["cat"], node["args"]["op_name"], node["args"]["provider"]) == ("Node", "Add", CPU)
    assert session.end_profiling() == engine.InferenceSession(BYTES).end_profiling() == ""


def test_profile_is_written_when_the_session_ends(engine, tmp_path):
    profiled(engine, tmp_path)
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text())


def test_functions(engine):
    engine.disable_telemetry_events()
    assert engine.get_device() in ("CPU", "GPU")
    offered = engine.get_available_providers()
    assert CPU in offered
    assert not {"OpenCLExecutionProvider", "JitExecutionProvider"} & {
        *offered[: offered.index(CPU)]
    }
    assert {"CUDAExecutionProvider", CPU} <= set(engine.get_all_providers())
    with pytest.raises(RuntimeError):
        engine.set_default_logger_severity(9)


def test_severity(capfd):
    azolla.InferenceSession(BYTES)
    assert capfd.readouterr().err == ""
    azolla.set_default_logger_severity(1)
    try:
        azolla.InferenceSession(BYTES)
        assert f"loaded a model in memory on {CPU}" in capfd.readouterr().err
        options = azolla.SessionOptions()
        options.log_severity_level = 3
        azolla.InferenceSession(BYTES, options)
        assert capfd.readouterr().err == ""
    finally:
        azolla.set_default_logger_severity(2)


def loading(source):
    if isinstance(source, str):
        source = support.parse(source, opsets={"my": 1}).SerializeToString()
    return lambda engine: engine.InferenceSession(source)


def running(names, **feed):
    return lambda engine: engine.InferenceSession(BYTES).run(names, feed)


def failing(op_type, *inputs, **attributes):
    model, feeds = support.single_node(op_type, inputs, dynamic=True, **attributes)
    return lambda engine: engine.InferenceSession(model.SerializeToString()).run(None, feeds)


def terminated(engine):
    options = engine.RunOptions()
    options.terminate = True
    engine.InferenceSession(BYTES).run(None, {"x": X}, options)


CAUSES = {
    "absent file": loading(Path(__file__).with_name("absent.onnx")),
    "folder": loading(Path(__file__).parent),
    "not a model": loading(b"plain text"),
    "empty": loading(b""),
    "no graph": loading(onnx.ModelProto(ir_version=8).SerializeToString()),
    "truncated": loading(BYTES[:40]),
    "not a path": loading(3),
    "unknown operator": loading("(float x) => (y) { y = Warp(x) }"),
    "unknown domain": loading("(float x) => (y) { y = my.Warp(x) }"),
    "undefined value": loading("(float x) => (y) { y = Add(x, other) }"),
    "mixed types": loading("(float x, int64 i) => (y) { y = Add(x, i) }"),
    "unequal shapes": loading("(float[2] a, float[3] b) => (y) { y = Add(a, b) }"),
    "cycle": loading("(float x) => (y) { y = Add(x, z) z = Neg(y) }"),
    "missing attribute": loading("(float x) => (y) { y = Cast(x) }"),
    "missing input": running(None),
    "unknown input": running(None, x=X, other=X),
    "unknown output": running(["other"], x=X),
    "wrong type": running(None, x=X.astype(np.float64)),
    "wrong rank": running(None, x=BIAS),
    "wrong size": running(None, x=X.T),
    "not an array": running(None, x=object()),
    "broadcast": failing("Add", X, X.T),
    "matmul": failing("MatMul", X, X),
    "reshape": failing("Reshape", X, support.i64([5])),
    "gather": failing("Gather", X, support.i64([5])),
    "gather nd": failing("GatherND", X, support.i64([[5]])),
    "gather elements": failing("GatherElements", BIAS, support.i64([5])),
    "scatter nd": failing("ScatterND", BIAS, support.i64([[5]]), BIAS[:1]),
    "scatter elements": failing("ScatterElements", BIAS, support.i64([5]), BIAS[:1]),
    "terminate": terminated,
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_handler_for_onnxruntime_catches_the_same_cause(cause):
    with pytest.raises(Exception) as theirs:  # noqa: B017
        CAUSES[cause](onnxruntime)
    expected = theirs.type
    if expected.__module__ == onnxruntime_pybind11_state.__name__:
        expected = getattr(azolla, expected.__name__)
    with pytest.raises(expected) as ours:
        CAUSES[cause](azolla)
    assert isinstance(ours.value, azolla.AzollaError) or expected is TypeError
    assert hasattr(azolla, ours.type.__name__) or expected is TypeError
