"""Encoders, preprocessing and maps."""

import numpy as np
import pytest
import support
from ml_models import check_against_onnxruntime, ml_node, strings, tensor
from support import f32, i64

import azolla

DTYPES = [np.float32, np.float64, np.int32, np.int64]
X = np.array([[-4, 2, 1], [0, 0, 0], [-1, -2, -3]])
WORDS = strings([["b", "?"], ["", "a"]])


@pytest.mark.parametrize("dtype", DTYPES)
def test_preprocessing(dtype):
    x = X.astype(dtype)
    check_against_onnxruntime("Scaler", x, offset=[1.0, 2.0, 3.0], scale=[0.5, 1.5, -1.0])
    check_against_onnxruntime("Scaler", x, offset=[1.0], scale=[0.5])
    for norm in ("MAX", "L1", "L2"):
        check_against_onnxruntime("Normalizer", x, norm=norm)
        check_against_onnxruntime("Normalizer", x[0], norm=norm)
    check_against_onnxruntime("FeatureVectorizer", x, x, x, inputdimensions=[2, 5, 3])
    check_against_onnxruntime("ArrayFeatureExtractor", x, i64([[2], [0]]))
    check_against_onnxruntime("ArrayFeatureExtractor", x[0], i64(1))
    support.check(*ml_node("Binarizer", x, threshold=-1.5), [(x > -1.5).astype(dtype)])


def test_imputer():
    x = f32([[np.nan, 1], [1, np.nan]])
    for replaced in (np.nan, 1.0):
        check_against_onnxruntime(
            "Imputer", x, imputed_value_floats=[7.0, 8.0], replaced_value_float=replaced
        )
    large = 2**60
    check_against_onnxruntime(
        "Imputer", i64([[large, large + 1]]), imputed_value_int64s=[7], replaced_value_int64=large
    )


@pytest.mark.parametrize("x", [WORDS, i64([[1, 5, -1, 0]])])
def test_mappers_work_in_both_directions(x):
    check_against_onnxruntime(
        "CategoryMapper",
        x,
        cats_strings=["a", "b", ""],
        cats_int64s=[5, 1, 2],
        default_int64=-7,
        default_string="none",
    )
    check_against_onnxruntime("LabelEncoder", x, version=1, classes_strings=["a", "b"])


def test_label_encoder():
    check_against_onnxruntime("LabelEncoder", WORDS, keys_strings=["a"], values_floats=[1.5])
    x = f32([-np.nan, -0.0, 2, 3])
    attributes = {"keys_floats": [np.nan, 0.0, 2.0, 2.0], "values_strings": list("abcd")}
    expected = strings(["a", "b", "d", "_Unused"])
    support.check(*ml_node("LabelEncoder", x, version=4, **attributes), [expected])
    model, feeds = ml_node(
        "LabelEncoder",
        i64([2**60 + 1, 2**60]),
        version=4,
        keys_tensor=tensor([2**60], np.int64),
        values_tensor=tensor([3], np.int16),
        default_tensor=tensor([9], np.int16),
    )
    support.check(model, feeds, [np.array([9, 3], np.int16)])


def test_one_hot_encoder():
    check_against_onnxruntime("OneHotEncoder", WORDS, cats_strings=["a", "b", "c"])
    check_against_onnxruntime("OneHotEncoder", f32([1.9, 4, 7]), cats_int64s=[4, 1])
    with pytest.raises(azolla.RuntimeException, match=r'"\?" is not one of the known values'):
        support.run(*ml_node("OneHotEncoder", WORDS, cats_strings=["a", "b"], zeros=0))


@pytest.mark.parametrize("labels", [{"classlabels_int64s": [7, 3]}, {"classlabels_strings": "ba"}])
@pytest.mark.parametrize("rows", [0, 3])
def test_zip_map(labels, rows):
    ((name, keys),) = labels.items()
    x = support.normal(rows, 2)
    (maps,) = support.run(*ml_node("ZipMap", x, **{name: list(keys)}))
    assert maps == [dict(zip(keys, row.tolist(), strict=True)) for row in x]


def map_model(signature, node):
    return support.parse(f"{signature} {{ y = ai.onnx.ml.{node}(x) }}")


def test_dict_vectorizer():
    model = map_model(
        "(map(string, int64) x) => (int64[1,3] y)",
        'DictVectorizer<string_vocabulary=["a", "c", "b"]>',
    )
    support.check(model, {"x": {"b": 2**60 + 1, "a": 4, "z": 1}}, [i64([[4, 0, 2**60 + 1]])])
    support.check(model, {"x": {}}, [i64([[0, 0, 0]])])
    model = map_model(
        "(map(int64, string) x) => (string[1,2] y)", "DictVectorizer<int64_vocabulary=[5, 6]>"
    )
    support.check(model, {"x": {6: "six"}}, [strings([["", "six"]])])


def test_cast_map():
    model = map_model("(map(int64, string) x) => (float[1,N] y)", "CastMap")
    support.check(model, {"x": {9: "1.5", -2: "3", 4: "2"}}, [f32([[3, 2, 1.5]])])
    model = map_model(
        "(map(int64, float) x) => (int64[1,4] y)",
        'CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=4>',
    )
    support.check(model, {"x": {3: 1.5, 1: -2.0}}, [i64([[0, -2, 0, 1]])])
    with pytest.raises(azolla.RuntimeException, match="key 4"):
        support.run(model, {"x": {4: 1.0}})


@pytest.mark.parametrize(
    ("op_type", "attributes", "message"),
    [
        ("Scaler", {"scale": [1.0, 2.0]}, "has 2 entries"),
        ("ZipMap", {"classlabels_int64s": [1]}, "one column for each"),
        ("LabelEncoder", {"keys_strings": ["a"], "values_int64s": [1]}, "cannot look up"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "1 keys and 2 values"),
    ],
)
def test_malformed(op_type, attributes, message):
    with pytest.raises(azolla.AzollaError, match=message):
        support.run(*ml_node(op_type, f32(X), **attributes))
