// Reads the two encodings that ONNX has for decision trees. Neither function reads the number of
// targets, the aggregate function or the base values.
#pragma once

#include <string_view>

#include "import/node_context.h"
#include "ops/trees.h"

namespace azl::import {

// TreeEnsemble's: branches and leaves are in lists of their own, and are linked by position.
Forest read_indexed_forest(const NodeContext& node);

// TreeEnsembleClassifier's and TreeEnsembleRegressor's: nodes are linked by the numbers that they
// have within their tree. The names of the votes' attributes begin with `vote_prefix`.
Forest read_numbered_forest(const NodeContext& node, std::string_view vote_prefix);

}  // namespace azl::import
