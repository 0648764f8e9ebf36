// What a node's operator means in a model: one of Azolla's importers, or one of the model's
// functions.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/onnx_model.h"
#include "import/operator_table.h"

namespace azl::import {

// The newest version of the default domain that the importers were written against.
constexpr int64_t kNewestOpset = 29;

// Functions and subgraphs, counted together.
constexpr int kMostNesting = 64;

// In one graph, with its functions and subgraphs expanded.
constexpr int64_t kMostNodes = 2'000'000;

struct Resolution {
  const OperatorRow* row = nullptr;
  const onnx::Function* function = nullptr;
  int64_t opset = 0;
  std::string problem;  // Why there is neither.
};

class Library {
 public:
  // The model must outlive it.
  explicit Library(const onnx::Model& model);

  // `caller` is the function whose body holds the node, if any.
  Resolution resolve(const onnx::Node& node, const onnx::Function* caller) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  const onnx::Model* model_;
  std::map<Key, const onnx::Function*> functions_;
};

}  // namespace azl::import
