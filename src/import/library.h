// What a node's operator means in a model: an operator of the host program, one of the model's
// functions, or one of Azolla's importers.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/onnx_model.h"
#include "import/operator_table.h"

namespace azl {
struct CustomOperator;
}  // namespace azl

namespace azl::import {

using CustomOperators = std::vector<std::shared_ptr<const CustomOperator>>;

// The newest version of the default domain that the importers were written against.
constexpr int64_t kNewestOpset = 29;

// Functions and subgraphs, counted together.
constexpr int kMostNesting = 64;

// In one graph, with its functions and subgraphs expanded.
constexpr int64_t kMostNodes = 2'000'000;

struct Resolution {
  const OperatorRow* row = nullptr;
  const onnx::Function* function = nullptr;
  std::shared_ptr<const CustomOperator> custom;
  int64_t opset = 0;
  std::string problem;  // Why there is none of the three.
};

class Library {
 public:
  // The model must outlive it.
  explicit Library(const onnx::Model& model, CustomOperators custom = {});

  const onnx::Model& model() const { return *model_; }

  // `caller` is the function whose body holds the node, if any.
  Resolution resolve(const onnx::Node& node, const onnx::Function* caller) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  const onnx::Model* model_;
  CustomOperators custom_;
  std::map<Key, const onnx::Function*> functions_;
};

}  // namespace azl::import
