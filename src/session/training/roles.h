// ONNX does not say which initializers are weights. This finds what the nodes use each name for.
#pragma once

#include <string>
#include <unordered_map>

#include "formats/onnx_model.h"
#include "import/ordering.h"

namespace azl::training {

enum class Role : uint8_t {
  kUnused,  // Or used only where no gradient comes back.
  kOperand,
  kSetting,  // Such as Resize's scales, Clip's bounds or a scale of quantisation.
  kRunningMean,
  kRunningVariance,
  kMixed,
};

inline bool is_statistic(Role role) {
  return role == Role::kRunningMean || role == Role::kRunningVariance;
}

// What the nodes do with one name.
struct Use {
  Role role = Role::kUnused;
  const onnx::Node* barrier = nullptr;  // One with no gradient, on a way to the outputs.
};

// It points into the model.
class Roles {
 public:
  // Looks only at the nodes that `outputs` need, and into their functions and subgraphs.
  Roles(const onnx::Model& model, const import::Names& outputs);

  Role of(const std::string& name) const;

  // If the outputs depend on the name, but only through nodes such as ArgMax, one of those.
  const onnx::Node* barrier_after(const std::string& name) const;

  // What an operator that is no function does with one of its inputs.
  static Role of_input(const onnx::Node& node, size_t input);

 private:
  std::unordered_map<std::string, Use> uses_;
};

}  // namespace azl::training
