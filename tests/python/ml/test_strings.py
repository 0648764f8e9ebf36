"""Operators on strings and tokens."""

import numpy as np
import onnx
import pytest
import support
from ml_models import strings
from support import single_node

import azolla

TEXTS = strings([["a,b,,c", " two  words "], ["", "é, 😀 x"]])


def test_concat_and_equal_broadcast():
    inputs = [strings([["a"], ["é"]]), strings(["", "a", "é"])]
    for op_type in ("StringConcat", "Equal"):
        support.check(*single_node(op_type, inputs, dynamic=True), support.run_onnxruntime)


@pytest.mark.parametrize("delimiter", [None, ",", ", "])
@pytest.mark.parametrize("maxsplit", [None, 0, 1])
def test_split(delimiter, maxsplit):
    model, feeds = single_node(
        "StringSplit", [TEXTS], outputs=2, dynamic=True, delimiter=delimiter, maxsplit=maxsplit
    )
    parts, counts = support.run(model, feeds)
    assert parts.shape == (2, 2, counts.max())
    for index, text in np.ndenumerate(TEXTS):
        trimmed = text if delimiter else text.strip()
        expected = trimmed.split(delimiter, -1 if maxsplit is None else maxsplit)
        assert counts[index] == len(expected)
        assert parts[index].tolist() == expected + [""] * (counts.max() - len(expected))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"stopwords": ["ÉTÉ"]}, ["Мир"]),
        ({"stopwords": ["été"], "is_case_sensitive": 1}, ["Été", "Мир"]),
        ({"case_change_action": "UPPER"}, ["ÉTÉ", "МИР", "ÉTÉ"]),
        ({"case_change_action": "LOWER", "stopwords": ["été"]}, ["мир"]),
        ({"stopwords": ["été", "мир"]}, [""]),
    ],
)
def test_normalizer(attributes, expected):
    x = strings(["Été", "Мир", "été"])
    support.check(*single_node("StringNormalizer", [x], **attributes), [strings(expected)])
    support.check(*single_node("StringNormalizer", [x[None]], **attributes), [strings([expected])])


def test_regex():
    model, feeds = single_node("RegexFullMatch", [TEXTS], pattern=r"(\pL,.*)?")
    support.check(model, feeds, [np.array([[True, False], [True, True]])])
    with pytest.raises(azolla.AzollaError, match="pattern"):
        support.run(*single_node("RegexFullMatch", [TEXTS], pattern="("))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64, bool])
def test_numbers_survive_a_trip_through_text(dtype):
    is_float = np.issubdtype(dtype, np.floating)
    x = np.array([0.1, -np.inf, np.nan, 1e-7] if is_float else [0, 1, -1]).astype(dtype)
    (texts,) = support.run(*single_node("Cast", [x], to=onnx.TensorProto.STRING))
    to = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    support.check(*single_node("Cast", [texts], to=to), [x], tolerance=0)


def test_text_that_is_no_number():
    with pytest.raises(azolla.RuntimeException, match='"a,b,,c" is not a number'):
        support.run(*single_node("Cast", [TEXTS], to=onnx.TensorProto.FLOAT))


def test_characters_outlive_the_tensors_that_made_them():
    model = support.parse("""(string[N] x) => (string[M,K] y) {
        doubled = StringConcat(x, x)
        items = SplitToSequence(doubled)
        longer = SequenceInsert(items, x)
        joined = ConcatFromSequence<axis=0>(longer)
        y, counts = StringSplit<delimiter="-">(joined)
    }""")
    session = support.load(model)
    results = [session.run(None, {"x": strings([word + "-"])}) for word in ("a" * 99, "b" * 99)]
    support.assert_same(results[0], [strings([["a" * 99, "a" * 99, ""], ["a" * 99, "", ""]])])


def test_results_own_their_characters():
    model = support.parse("""(string[N] x, bool flag) => (seq(string[1]) items, string[?] upper) {
        items, upper = If(flag) <
            then_branch = yes () => (a, b) {
                doubled = StringConcat(x, x)
                a = SplitToSequence(doubled)
                b = StringNormalizer<case_change_action="UPPER">(doubled)
            },
            else_branch = no () => (c, d) {
                c = SplitToSequence(x)
                d = Identity(x)
            }
        >
    }""")
    expected = [[strings(["aa"]), strings(["bb"])], strings(["AA", "BB"])]
    support.check(model, {"x": strings(["a", "b"]), "flag": np.array(True)}, expected)


NGRAMS = {
    "ngram_counts": [0, 2, 8],
    "pool_int64s": [1, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2],
    "ngram_indexes": [0, 1, 2, 3, 4, 5],
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 0,
}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"max_skip_count": 3, "ngram_indexes": [7, 0, 2, 1, 4, 3]},
        {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 1},
        {"mode": "IDF"},
        {"mode": "IDF", "weights": [0.5, 1.0, 2.0, 3.0, 4.0, 5.0]},
        {"mode": "TFIDF", "weights": [0.5, 1.0, 2.0, 3.0, 4.0, 5.0]},
    ],
)
def test_tfidf(changes):
    tokens = np.random.default_rng(0).integers(4, size=(3, 12))
    attributes = NGRAMS | changes
    for x in (tokens, tokens[0].astype(np.int32)):
        support.check(*single_node("TfIdfVectorizer", [x], **attributes), support.run_onnxruntime)
    attributes["pool_strings"] = [str(token) for token in attributes.pop("pool_int64s")]
    words = strings(tokens.astype(str))
    support.check(*single_node("TfIdfVectorizer", [words], **attributes), support.run_onnxruntime)


def test_tfidf_weights_are_in_the_order_of_the_pool():
    pool = {"ngram_counts": [0], "pool_int64s": [1, 2], "ngram_indexes": [1, 0]}
    attributes = NGRAMS | pool | {"mode": "TFIDF", "weights": [10.0, 100.0]}
    model, feeds = single_node("TfIdfVectorizer", [support.i64([1, 1, 2])], **attributes)
    support.check(model, feeds, [support.f32([100, 20])])


@pytest.mark.parametrize(
    "changes",
    [{"ngram_counts": [0, 99]}, {"ngram_indexes": [0]}, {"ngram_indexes": [-1] * 6}],
)
def test_malformed_tfidf(changes):
    with pytest.raises(azolla.InvalidGraph, match="ngram_"):
        support.run(*single_node("TfIdfVectorizer", [support.i64([1])], **(NGRAMS | changes)))
