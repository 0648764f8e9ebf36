"""`azolla info --shapes` and `--plan`, `profile` and `compare`."""

import html.parser
import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import support
from tool_support import command, perceptron, report, save, weights

import azolla
from azolla import tools

HOSTILE_NAME = '</script><img src=x onerror="alert(1)"><!--<script>\x1b[2J\u2028'

LOOP = """(float[4, 4] x) => (y) {
    [repeat] y = Loop(count, "", x) <body = step (int64 i, bool go, float[4, 4] a) => (bool on, b) {
        on = Identity(go)
        [inner] b = MatMul(a, a)
    }>
}"""


def test_shapes():
    text = """(float[batch, seq, 8] x) => (y) {
        twice = Concat<axis = 1>(x, x)
        rows = Flatten<axis = 2>(twice)
        list = SequenceConstruct(rows)
        y = ConcatFromSequence<axis = 0>(list)
    }"""
    path = save(support.parse(text))
    shapes = {row["name"]: row.get("shape") for row in tools.info(path, shapes=True)["shapes"]}
    assert shapes["x"] == ["batch", "seq", 8]
    assert shapes["twice"] == ["batch", "2*seq", 8]
    assert shapes["list"] is None
    printed = command("info", path, "--shapes", "--dim", "batch=3").stdout
    assert "float32[6*seq, 8]" in printed


def test_plan_says_what_was_fused_and_where_it_runs():
    steps = tools.info(save(perceptron()), plan=True)["steps"]
    first = next(step for step in steps if step["provider"])
    assert first["provider"] == "CPUExecutionProvider"
    assert [node["name"] for node in first["nodes"]] == ["first", "bias", "rectify"]
    assert 'fused MatMul "first", Add "bias"' in command("info", "model.onnx", "--plan").stdout
    assert "fused " not in command("info", "model.onnx", "--plan", "--no-optimize").stdout


def test_plan_shows_subgraphs():
    steps = tools.info(save(support.parse(LOOP, count=support.i64(3))), plan=True)["steps"]
    assert [step["depth"] for step in steps if "matmul" in step["operator"]] == [1]


def test_plan_says_what_waits_for_a_run():
    text = "(float[n, m] x) => (y) { [loose] y = Squeeze(x) }"
    printed = command("info", save(support.parse(text)), "--plan").stdout
    assert 'Squeeze "loose": ' in printed.split("Declined")[1]


def test_provider_options_and_config():
    line = [
        "bench",
        save(perceptron()),
        "--runs",
        "1",
        "--provider",
        "CPUExecutionProvider:a=1,b=2,3",
    ]
    command(*line, "--config", "key=a=b")
    assert (
        "forbids" in command(*line, "--config", "session.disable_cpu_ep_fallback=1", code=1).stderr
    )
    command(*line, "--config", "key", code=2)


def test_profile_counts_work_under_the_users_names():
    facts = tools.profile(
        save(perceptron()), dims={"batch": 8}, runs=2, trace="trace.json", threads=1
    )
    nodes = {node["name"]: node for node in facts["nodes"]}
    assert nodes["first"]["operations"] == 2 * 8 * 64 * 96
    assert nodes["first"]["weight_bytes"] == 4 * (64 * 96 + 96)
    assert nodes["second"]["output_bytes"] == 4 * 8 * 16
    assert sum(node["time_share"] for node in nodes.values()) == pytest.approx(1)
    assert all(
        node[key] > 0 for node in nodes.values() for key in ("gflops", "gbps", "limit_share")
    )

    events = json.loads(Path("trace.json").read_text())
    assert [event["name"] for event in events] == 2 * [
        "first_kernel_time",
        "second_kernel_time",
        "model_run",
    ]
    assert events[0]["args"]["op_name"] == "MatMul"
    assert events[0]["args"]["output_type_shape"] == [{"float": [8, 96]}]


def test_profile_of_convolutions_and_loops():
    text = """(float[1, 4, 8, 8] x) => (y) {
        [down] small = Conv<strides = [2, 2], group = 2>(x, w)
        [up] y = ConvTranspose(small, v)
    }"""
    facts = tools.profile(
        save(support.parse(text, w=weights(6, 2, 2, 2), v=weights(6, 5, 3, 3))), runs=1
    )
    work = {node["name"]: node["operations"] for node in facts["nodes"] if "conv" in node["kernel"]}
    assert work == {"down": 2 * 16 * 6 * 8, "up": 2 * 16 * 6 * 45}

    facts = tools.profile(save(support.parse(LOOP, count=support.i64(3))), runs=2)
    calls = {node["name"]: node["calls"] for node in facts["nodes"]}
    assert (calls["repeat"], calls["inner"]) == (1, 3)


def test_profile_page_keeps_names_as_text():
    class Page(html.parser.HTMLParser):
        tags, texts = [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            assert not {"src", "href"} & dict(attributes).keys()

        def handle_data(self, text):
            self.texts.append(text)

    model = perceptron()
    model.graph.node[0].name = HOSTILE_NAME
    printed = command("profile", save(model), "--runs", "1", "-o", "page.html").stdout
    assert "GFLOP/s" in printed
    assert "\x1b" not in printed
    page = Page()
    page.feed(Path("page.html").read_text())
    assert page.tags.count("script") == 2
    data = json.loads(next(text for text in page.texts if text.startswith('{"report"')))
    assert HOSTILE_NAME in [node["name"] for node in data["report"]["nodes"]]


@pytest.mark.parametrize("path", ["absent/page.html", "model.onnx"])
def test_profile_to_a_wrong_path(path):
    assert path in command("profile", save(perceptron()), "--html", path, code=1).stderr
    assert os.listdir() == ["model.onnx"]
    onnx.checker.check_model("model.onnx")


def test_profile_does_not_replace_the_weights():
    save(perceptron(), save_as_external_data=True, location="weights")
    command("profile", "model.onnx", "--trace", "weights", code=1)
    assert onnx.load("model.onnx").graph.initializer[0].raw_data == weights(64, 96).tobytes()


def test_compare_finds_nothing_between_optimised_and_not():
    assert "No divergence in 4 tensors" in command("compare", save(perceptron())).stdout


def test_compare_names_the_first_tensor_that_diverges():
    changed = perceptron()
    changed.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(weights(96) + 1, "b1"))
    line = ["compare", save(perceptron()), save(changed, "changed.onnx")]
    first = report(*line, code=1)["first_divergence"]
    assert (first["name"], first["node"], first["op_type"]) == ("sum", "bias", "Add")
    assert first["max_error"] == pytest.approx(1, abs=1e-5)
    assert 'Add "bias"' in command(*line, "--all", code=1).stdout
    command(*line, "--atol", "100")


def test_compare_a_quantised_copy():
    tools.quantize(save(perceptron()), "small.onnx")
    feeds = {"x": support.normal(4, 64)}
    assert (
        tools.compare("model.onnx", "small.onnx", inputs=feeds)["first_divergence"]["name"]
        == "product"
    )
    assert (
        tools.compare("model.onnx", "small.onnx", inputs=feeds, rtol=0.05)["first_divergence"]
        is None
    )


@pytest.mark.parametrize(
    ("other", "field", "value"),
    [("Sqrt(x)", "unequal", 1), ("Transpose(x)", "mismatch", "float32[2,1] against float32[1,2]")],
)
def test_compare_nan_and_shapes(other, field, value):
    save(support.parse("(float[1, 2] x) => (y) { y = Identity(x) }"))
    save(support.parse(f"(float[1, 2] x) => (y) {{ y = {other} }}"), "other.onnx")
    facts = tools.compare("model.onnx", "other.onnx", inputs={"x": support.f32([[1, -1]])})
    assert facts["first_divergence"][field] == value
    same = tools.compare("other.onnx", inputs={"x": support.f32([[np.nan, -np.inf]])})
    assert same["first_divergence"] is None


def test_compare_finds_a_difference_that_only_fusion_makes():
    # Folding the scale into the weights rounds differently. Asking for `plain` prevents that.
    text = """(float[1, 8, 6, 6] x) => (y) {
        negated = Neg(x)
        plain = Conv(negated, w)
        scaled = Mul(plain, s)
        flipped = Neg(scaled)
        y = Abs(flipped)
    }"""
    path = save(support.parse(text, w=weights(8, 8, 1, 1), s=weights(8, 1, 1)))
    facts = tools.compare(path, rtol=0, atol=0)
    assert all(tensor["agrees"] for tensor in facts["tensors"])
    assert facts["first_divergence"]["name"] == "scaled"


def test_errors_are_azollas():
    with pytest.raises(azolla.NoSuchFile):
        tools.compare(Path("absent.onnx"))
    with pytest.raises(TypeError, match="thread"):
        tools.profile("absent.onnx", thread=1)
