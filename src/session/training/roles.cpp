#include "session/training/roles.h"

#include <algorithm>

#include "import/library.h"

namespace azl::training {
namespace {

using RoleMap = std::unordered_map<std::string, Role>;

// The inputs from `first` to `last` of an operator.
struct SettingInputs {
  std::string_view op_type;
  size_t first;
  size_t last = SIZE_MAX;
};

constexpr SettingInputs kSettings[] = {
    {"Clip", 1},
    {"DequantizeLinear", 1},
    {"Dropout", 1},
    {"GatherBlockQuantized", 2},
    {"GroupQueryAttention", 7, 8},
    {"MatMulNBits", 1, 4},
    {"NegativeLogLikelihoodLoss", 1},
    {"NonMaxSuppression", 2},
    {"OneHot", 1},
    {"Pad", 1},
    {"Pow", 1},
    {"QuantizeLinear", 1},
    {"Range", 0},
    {"Resize", 1},
    {"RotaryEmbedding", 1},
    {"SoftmaxCrossEntropyLoss", 1},
    {"Upsample", 1},
};

Role role_in(const RoleMap& roles, const std::string& name) {
  const auto found = roles.find(name);
  return found != roles.end() ? found->second : Role::kUnused;
}

void add_role(RoleMap& roles, std::string_view name, Role role) {
  Role& known = roles[std::string(name)];
  if (role == Role::kUnused || role == known) return;
  known = known == Role::kUnused ? role : Role::kMixed;
}

bool reads_only_type(const onnx::Node& node, size_t input) {
  return node.op_type == "Shape" || node.op_type == "Size" ||
         (node.op_type == "CastLike" && input == 1);
}

class RoleFinder {
 public:
  explicit RoleFinder(const onnx::Model& model) : library_(model) {}

  RoleMap find(const std::vector<onnx::Node>& nodes, const import::Names& outputs, int depth) {
    RoleMap roles;
    for (const std::string_view name : outputs) add_role(roles, name, Role::kOperand);
    const import::NodeList needed = import::needed_nodes(nodes, outputs);
    std::for_each(needed.rbegin(), needed.rend(),
                  [&](const onnx::Node* node) { add_uses(*node, roles, depth); });
    return roles;
  }

 private:
  void add_uses(const onnx::Node& node, RoleMap& roles, int depth) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      add_role(roles, node.inputs[i], role_of_input(node, i, roles, depth));
    }
    for (const onnx::Attribute& attribute : node.attributes) {
      if (!attribute.graph || depth > import::kMostNesting) continue;
      const onnx::Graph& inner = *attribute.graph;
      const RoleMap inside = find(inner.nodes, import::names_of(inner.outputs), depth + 1);
      for (const std::string_view name : import::captured_names(inner)) {
        add_role(roles, name, role_in(inside, std::string(name)));
      }
    }
  }

  Role role_of_input(const onnx::Node& node, size_t input, const RoleMap& roles, int depth) {
    if (const onnx::Function* function = library_.resolve(node, nullptr).function) {
      if (input >= function->inputs.size() || depth > import::kMostNesting) return Role::kUnused;
      return role_in(roles_inside(*function, depth + 1), function->inputs[input]);
    }
    if (reads_only_type(node, input)) return Role::kUnused;
    const bool passes_on = node.op_type == "Identity" || node.op_type == "Cast";
    return passes_on ? role_in(roles, node.outputs[0]) : Roles::of_input(node, input);
  }

  // A function that calls itself finds its own entry still empty.
  const RoleMap& roles_inside(const onnx::Function& function, int depth) {
    if (functions_.try_emplace(&function).second) {
      RoleMap roles = find(function.nodes, import::names_of(function.outputs), depth);
      functions_[&function] = std::move(roles);
    }
    return functions_[&function];
  }

  import::Library library_;
  std::unordered_map<const onnx::Function*, RoleMap> functions_;
};

}  // namespace

Roles::Roles(const onnx::Model& model, const import::Names& outputs)
    : roles_(RoleFinder(model).find(model.graph.nodes, outputs, 0)) {}

Role Roles::of(const std::string& name) const {
  return role_in(roles_, name);
}

Role Roles::of_input(const onnx::Node& node, size_t input) {
  if (node.op_type == "BatchNormalization" && input >= 3) {
    return input == 3 ? Role::kRunningMean : Role::kRunningVariance;
  }
  const auto* row = std::ranges::find(kSettings, node.op_type, &SettingInputs::op_type);
  const bool is_setting = row != std::end(kSettings) && input >= row->first && input <= row->last;
  return is_setting ? Role::kSetting : Role::kOperand;
}

}  // namespace azl::training
