"""Builds models of one ai.onnx.ml node, and forests in both of ONNX's encodings."""

import numpy as np
import onnx
import support

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5


def ml_node(op_type, *inputs, version=3, **attributes):
    """A model of one node whose inputs have symbolic sizes, and its feeds."""
    outputs = 2 if op_type.endswith("Classifier") else 1
    model, feeds = support.single_node(
        op_type, inputs, outputs=outputs, dynamic=True, domain="ai.onnx.ml", **attributes
    )
    next(opset for opset in model.opset_import if opset.domain == "ai.onnx.ml").version = version
    return model, feeds


def check_against_onnxruntime(op_type, *inputs, **attributes):
    support.check(*ml_node(op_type, *inputs, **attributes), support.run_onnxruntime)


def strings(values):
    return np.array(values, object)


def tensor(values, dtype):
    return onnx.numpy_helper.from_array(np.array(values, dtype))


def features(rows, dtype=np.float32):
    """Few distinct values, so that thresholds are often met exactly, and the special ones."""
    choices = [-2, -1, 0, 1, 2]
    if np.issubdtype(dtype, np.floating):
        choices += [-0.0, 0.5, np.nan, np.inf, -np.inf]
    return np.random.default_rng(rows).choice(choices, (rows, FEATURES)).astype(dtype)


def numbered_forest(prefix, targets, *, trees=11, depth=5, modes=MODES, lowest_weight=-1.0):
    """Attributes of a TreeEnsembleRegressor or Classifier. `targets(tree)` are a leaf's targets."""
    random = np.random.default_rng(trees)
    nodes, votes = [], []

    def grow(tree, first, levels):
        number = len(nodes) - first
        nodes.append(None)
        if levels == 0 or random.random() < 0.15:
            nodes[-1] = (tree, number, "LEAF", 0, 0.0, 0, 0, 0)
            votes.extend((tree, number, t, random.uniform(lowest_weight, 1)) for t in targets(tree))
            return number
        test = (str(random.choice(modes)), random.integers(FEATURES), random.integers(-2, 3) / 2)
        children = [grow(tree, first, levels - 1) for _ in range(2)]
        nodes[first + number] = (tree, number, *test, *children, random.integers(2))
        return number

    for tree in range(trees):
        grow(tree, len(nodes), depth)
    node_names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in [*node_names.split(), "missing_value_tracks_true"]]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return dict(zip(names, map(list, columns), strict=True))


def stump(mode, split, dtype=np.float32, **changes):
    """Attributes of a TreeEnsemble that gives 1 where its one test holds, and otherwise 0."""
    return {
        "version": 5,
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_modes": tensor([mode], np.uint8),
        "nodes_featureids": [0],
        "nodes_splits": tensor([split], dtype),
        "nodes_truenodeids": [1],
        "nodes_trueleafs": [1],
        "nodes_falsenodeids": [0],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0, 0],
        "leaf_weights": tensor([0, 1], dtype),
        **changes,
    }
