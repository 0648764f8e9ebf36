#include "import/library.h"

#include <optional>

#include "ops/custom.h"

namespace azl::import {
namespace {

std::optional<int64_t> version_of(const std::vector<onnx::Opset>& opsets, std::string_view domain) {
  std::optional<int64_t> version;
  for (const onnx::Opset& opset : opsets) {
    if (opset.domain == domain) version = std::max(opset.version, version.value_or(opset.version));
  }
  return version;
}

}  // namespace

Library::Library(const onnx::Model& model, CustomOperators custom)
    : model_(&model), custom_(std::move(custom)) {
  for (const onnx::Function& function : model.functions) {
    functions_.emplace(Key{function.domain, function.name, function.overload}, &function);
  }
}

Resolution Library::resolve(const onnx::Node& node, const onnx::Function* caller) const {
  for (const auto& custom : custom_) {
    if (custom->domain == node.domain && custom->name == node.op_type) return {.custom = custom};
  }
  const auto function = functions_.find({node.domain, node.op_type, node.overload});
  if (function != functions_.end()) return {.function = function->second};

  const OperatorRow* row = find_operator(node.domain, node.op_type);
  const auto name = [&] { return node.domain + (node.domain.empty() ? "" : ".") + node.op_type; };
  if (row == nullptr) return {.problem = name()};

  std::optional<int64_t> opset = caller ? version_of(caller->opsets, node.domain) : std::nullopt;
  if (!opset) opset = version_of(model_->opsets, node.domain);
  // Tools that add a vendor's operators often leave its domain out of the imports.
  if (!opset && !node.domain.empty()) opset = row->since;
  if (!opset) return {.problem = name() + " (the model imports no opset for it)"};
  if (*opset < row->since || (node.domain.empty() && *opset > kNewestOpset)) {
    return {.problem = formatted("{} (opset {})", name(), *opset)};
  }
  return {.row = row, .opset = *opset};
}

}  // namespace azl::import
