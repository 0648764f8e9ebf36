"""Operators that are Python functions."""

import concurrent.futures
import gc
import pickle
import weakref

import numpy as np
import pytest
import support

import azolla

X = support.normal(2, 3)


def load(text, initializers=None, domain="my", **functions):
    options = azolla.SessionOptions()
    for name, function in functions.items():
        options.register_custom_op(domain, name, function)
    model = support.parse(text, opsets={"my": 1}, **(initializers or {}))
    return azolla.InferenceSession(model.SerializeToString(), options)


def positives(x):
    return x[x > 0]


def test_between_other_nodes_with_a_shape_that_depends_on_data():
    text = "(float[n, 3] x) => (y) { a = Neg(x) b = my.Positives(a) y = Mul(b, b) }"
    session = pickle.loads(pickle.dumps(load(text, Positives=positives)))
    inputs = [support.normal(rows, 3) for rows in range(12)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs))
    support.assert_same(results, [positives(-x) ** 2 for x in inputs])


def test_inputs_attributes_and_outputs():
    text = """(float[2, 3] x, string[1] word) => (a, b, c) {
        s = SequenceConstruct(x, x)
        a, b, c = my.Many<i = 2, f = 0.5, s = "é", ints = [1, 2], words = ["p", "q"],
                          t = int32[2] {3, 4}>(x, , w, word, s)
    }"""
    calls = []

    def many(*inputs, **attributes):
        calls.append((inputs, attributes))
        return inputs[0].T, inputs[3], [inputs[2]]

    session = load(text, {"w": support.i64([7])}, Many=many)
    results = session.run(None, {"x": X, "word": ["hello"]})
    session.run(None, {"x": -X, "word": ["other"]})
    word = np.array(["hello"], object)
    support.assert_same(results, [X.T, word, [support.i64([7])]])
    (x, omitted, *others), attributes = calls[0]
    assert omitted is None
    support.assert_same([x, *others], [X, support.i64([7]), word, [X, X]])
    assert [attributes.pop(name) for name in "ifs"] == [2, 0.5, "é"]
    lists = {name: array.tolist() for name, array in attributes.items()}
    assert lists == {"ints": [1, 2], "words": ["p", "q"], "t": [3, 4]}


def test_may_change_its_inputs_and_reuse_its_outputs():
    kept = np.zeros(3, np.float32)

    def accumulate(x):
        x += 1
        return np.add(kept, x, out=kept)

    session = load("() => (y) { y = my.Sum(w) }", {"w": np.zeros(3, np.float32)}, Sum=accumulate)
    assert [session.run(None, {})[0].tolist() for _ in range(2)] == [[1] * 3, [2] * 3]


def test_a_method_of_the_sessions_owner_does_not_keep_it_forever():
    class Owner:
        def __init__(self):
            self.session = load("(float[2, 3] x) => (y) { y = my.Negate(x) }", Negate=self.negate)

        def negate(self, x):
            return -x

    owner = Owner()
    gc.collect()
    support.assert_same(owner.session.run(None, {"x": X}), [-X])
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


def test_in_a_loop():
    text = """(float[2, 3] x) => (y) {
        y = Loop(trips, , x) <body = body(int64 i, bool go, float[2, 3] a) => (bool more, b) {
            more = Identity(go)
            doubled = my.Double(a)
            b = Neg(doubled)
        }>
    }"""
    session = load(text, {"trips": support.i64(3)}, Double=lambda x: 2 * x)
    support.assert_same(session.run(None, {"x": X}), [-8 * X])


def test_a_long_chain():
    nodes = " ".join(f"a{i} = my.Next(v{i}) v{i + 1} = Abs(a{i})" for i in range(100))
    session = load(f"(float v0) => (v100) {{ {nodes} }}", Next=lambda x: x + np.float32(1))
    assert session.run(None, {"v0": 0}) == [100]


def test_replaces_a_standard_operator_and_may_run_a_session():
    inner = support.load(support.parse("(float[2, 3] x) => (y) { y = Neg(x) }"))
    text = "(float[2, 3] x) => (y) { y = Relu(x) }"
    session = load(text, domain="ai.onnx", Relu=lambda x: inner.run(None, {"x": x})[0])
    support.assert_same(session.run(None, {"x": X}), [-X])
    support.assert_same(load(text).run(None, {"x": X}), [np.maximum(X, 0)])


def test_an_exception_is_the_cause_of_an_error_that_names_the_node():
    session = load("(int64 x) => (y) { y = my.Invert(x) }", Invert=lambda x: 1 / int(x))
    with pytest.raises(azolla.RuntimeException, match='Invert "y": ZeroDivisionError') as caught:
        session.run(None, {"x": 0})
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert session.run(None, {"x": 2}) == [0.5]


def test_an_interruption_passes_through():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load("(float x) => (y) { y = my.Stop(x) }", Stop=interrupt).run(None, {"x": 0})


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, "has 2 outputs"),
        (lambda x: (x, object()), "TypeError"),
        (lambda x: (x, x.astype(np.int32)), 'Add "y"'),
        (lambda x: (x, None), 'Add "y"'),
    ],
)
def test_wrong_results(function, message):
    session = load("(float[2, 3] x) => (y) { a, b = my.Two(x) y = Add(a, b) }", Two=function)
    with pytest.raises(azolla.RuntimeException, match=message):
        session.run(None, {"x": X})


def test_only_registered_operators_are_known():
    with pytest.raises(azolla.NotImplemented, match="support: my.Other$"):
        load("(float x) => (y) { a = my.Known(x) y = my.Other(a) }", Known=np.negative)
    with pytest.raises(azolla.NotImplemented, match="register_custom_op"):
        azolla.SessionOptions().register_custom_ops_library("libcustom.so")
