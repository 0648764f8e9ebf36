"""If, Loop, Scan and a model's own functions."""

import numpy as np
import onnx
import pytest
from support import assert_same, check, i64, load, normal, parse, run_onnxruntime

import azolla


def with_functions(model, *functions):
    header = '<domain: "local", opset_import: ["" : 23, "local" : 1]>'
    model.functions.extend(onnx.parser.parse_function(f"{header} {text}") for text in functions)
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    return model


def test_branches_of_different_rank():
    session = load(
        parse("""(bool flat, float[A,B] x) => (float[] y) {
            picked = If(flat) <
                then_branch = a () => (float[] r) { r = ReduceSum<keepdims=0>(x) },
                else_branch = b () => (float[] r) { r = Transpose(x) }>
            y = Neg(picked)
        }""")
    )
    x = normal(2, 3)
    for flat in (True, False, True):
        expected = -x.sum() if flat else -x.T
        assert_same(session.run(None, {"flat": np.array(flat), "x": x}), [expected])


@pytest.mark.parametrize("shape", ["2,3", "A,B"])
def test_a_branch_raises_only_when_taken(shape):
    session = load(
        parse(f"""(bool bad, float[{shape}] x) => (float[A,B] y) {{
            y = If(bad) <
                then_branch = a () => (float[A,B] r) {{ r = MatMul(x, x) }},
                else_branch = b () => (float[A,B] r) {{ r = Neg(x) }}>
        }}""")
    )
    x = normal(2, 3)
    with pytest.raises(azolla.AzollaError, match='MatMul "r"'):
        session.run(None, {"bad": np.array(True), "x": x})
    assert_same(session.run(None, {"bad": np.array(False), "x": x}), [-x])


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("Concat<axis=0>(state, x)", lambda x, trips: np.tile(x, trips + 1)),
        ("Unsqueeze(state, axes)", lambda x, trips: x.reshape([1] * trips + [-1])),
    ],
)
def test_loop_state_may_change_size_and_rank(step, expected):
    model = parse(
        f"""(int64 trips, float[N] x) => (float[] y) {{
            y = Loop(trips, "", x) <body = body (int64 i, bool go, float[] state)
                    => (bool go, float[] next) {{ next = {step} }}>
        }}""",
        axes=i64([0]),
    )
    session, x = load(model), normal(3)
    for trips in (3, 0, 1):
        assert_same(session.run(None, {"trips": i64(trips), "x": x}), [expected(x, trips)])


def test_a_while_loop_stacks_as_many_slices_as_it_ran():
    model = parse("""(bool start, int64 limit) => (int64[N] trail) {
        trail = Loop("", start) <body = body (int64 i, bool go) => (bool again, int64 square) {
            again = Less(i, limit)
            square = Mul(i, i)
        }>
    }""")
    session = load(model)
    for start, limit, count in [(True, 99, 100), (False, 5, 0), (True, 0, 1)]:
        results = session.run(None, {"start": np.array(start), "limit": i64(limit)})
        assert_same(results, [np.arange(count) ** 2])


SCAN_BODY = """body = body (float[] total, float[] row) => (float[] next, float[] seen) {
    next = Add(total, row)
    seen = Mul(next, row)
}"""


def test_scan_along_other_axes_and_backwards():
    model = parse(f"""(float[3] start, float[3,T] x) => (float[3] last, float[3,T] all) {{
        last, all = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
                         scan_output_axes=[-1], scan_output_directions=[1], {SCAN_BODY}>(start, x)
    }}""")
    check(model, {"start": normal(3), "x": normal(3, 6)}, run_onnxruntime)


def test_batched_scan_with_lengths():
    model = parse(
        f"""(int64[2] lengths, float[2,3] start, float[2,4,3] x) => (float[] last, float[] all) {{
            last, all = Scan<num_scan_inputs=1, directions=[1], {SCAN_BODY}>(lengths, start, x)
        }}""",
        opset=8,
    )
    feeds = {"lengths": i64([4, 2]), "start": normal(2, 3), "x": normal(2, 4, 3)}
    check(model, feeds, run_onnxruntime)


def test_strings_survive_a_loop():
    model = parse("""(int64 trips, string[2] x) => (string[2] y, string[N,2] trail) {
        y, trail = Loop(trips, "", x) <body = body (int64 i, bool go, string[2] state)
                => (bool go, string[2] next, string[2] state) { next = StringConcat(state, x) }>
    }""")
    x = np.array(["é", "fern"], object)
    check(model, {"trips": i64(3), "x": x}, [x * 4, np.stack([x, x * 2, x * 3])])


def test_functions_pass_attributes_defaults_and_omitted_inputs():
    model = with_functions(
        parse("""(float[N] x) => (float[N] a, float[N] b) {
            a = local.Outer<slope=0.5>(x)
            b = local.Outer(x)
        }"""),
        "Outer <slope: float = 0.25> (x) => (y) { y = local.Inner<s: float = @slope>(x) }",
        """Inner <s> (x, top) => (y) {
            leaky = LeakyRelu<alpha: float = @s>(x)
            y = Clip(leaky, "", top)
        }""",
    )
    x = normal(9)
    check(model, {"x": x}, [np.maximum(x, x / 2), np.maximum(x, x / 4)])


def test_recursive_and_explosive_functions_are_refused():
    def model():
        return parse("(float[1] x) => (float[1] y) { y = local.F0(x) }")

    with pytest.raises(azolla.AzollaError, match="calls itself"):
        load(with_functions(model(), "F0 (x) => (y) { y = local.F0(x) }"))
    doubling = [
        f"F{i} (x) => (y) {{ t = local.F{i + 1}(x) \n y = local.F{i + 1}(t) }}" for i in range(50)
    ]
    with pytest.raises(azolla.AzollaError, match="expands to more than"):
        load(with_functions(model(), *doubling, "F50 (x) => (y) { y = Neg(x) }"))
