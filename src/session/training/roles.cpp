#include "session/training/roles.h"

#include <algorithm>

#include "formats/onnx_editing.h"
#include "import/library.h"

namespace azl::training {
namespace {

using Uses = std::unordered_map<std::string, Use>;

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

// Their results change only in steps.
constexpr std::string_view kBarriers[] = {
    "ArgMax",  "ArgMin", "Ceil",  "Equal", "Floor",       "Greater",           "GreaterOrEqual",
    "Hardmax", "IsInf",  "IsNaN", "Less",  "LessOrEqual", "NonMaxSuppression", "NonZero",
    "Round",   "Sign",
};

Use use_in(const Uses& uses, const std::string& name) {
  const auto found = uses.find(name);
  return found != uses.end() ? found->second : Use();
}

void add_use(Uses& uses, std::string_view name, Use use) {
  if (name.empty()) return;
  Use& known = uses[std::string(name)];
  if (use.barrier != nullptr) known.barrier = use.barrier;
  if (use.role == Role::kUnused || use.role == known.role) return;
  known.role = known.role == Role::kUnused ? use.role : Role::kMixed;
}

bool reads_only_type(const onnx::Node& node, size_t input) {
  return node.op_type == "Shape" || node.op_type == "Size" ||
         (node.op_type == "CastLike" && input == 1);
}

bool is_barrier(const onnx::Node& node) {
  if (node.op_type != "Cast") return std::ranges::count(kBarriers, node.op_type) > 0;
  const std::optional<DType> to = dtype_from_onnx(onnx::int_or(node, "to", 0));
  return to && !is_float(*to);
}

// The use of a node's operands. What only goes into a setting, a size or a condition is no weight.
Use operand_use(const onnx::Node& node, const Uses& uses) {
  Use use;
  for (const std::string& output : node.outputs) {
    const Use later = use_in(uses, output);
    if (later.role == Role::kOperand || later.role == Role::kMixed) use.role = Role::kOperand;
    if (later.barrier != nullptr) use.barrier = later.barrier;
  }
  return is_barrier(node) ? Use{.barrier = &node} : use;
}

class RoleFinder {
 public:
  explicit RoleFinder(const onnx::Model& model) : library_(model) {}

  Uses find(const std::vector<onnx::Node>& nodes, const import::Names& outputs, int depth) {
    Uses uses;
    for (const std::string_view name : outputs) add_use(uses, name, {Role::kOperand});
    const import::NodeList needed = import::needed_nodes(nodes, outputs);
    std::for_each(needed.rbegin(), needed.rend(),
                  [&](const onnx::Node* node) { add_uses(*node, uses, depth); });
    return uses;
  }

 private:
  void add_uses(const onnx::Node& node, Uses& uses, int depth) {
    const Use of_operands = operand_use(node, uses);
    const auto add = [&](std::string_view name, Use use) {
      add_use(uses, name, use.role == Role::kOperand ? of_operands : use);
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      add(node.inputs[i], use_of_input(node, i, uses, depth));
    }
    for (const onnx::Attribute& attribute : node.attributes) {
      if (!attribute.graph || depth > import::kMostNesting) continue;
      const onnx::Graph& inner = *attribute.graph;
      const Uses inside = find(inner.nodes, import::names_of(inner.outputs), depth + 1);
      for (const std::string_view name : import::captured_names(inner)) {
        add(name, use_in(inside, std::string(name)));
      }
    }
  }

  Use use_of_input(const onnx::Node& node, size_t input, const Uses& uses, int depth) {
    if (const onnx::Function* function = library_.resolve(node, nullptr).function) {
      if (input >= function->inputs.size() || depth > import::kMostNesting) return {};
      return use_in(uses_inside(*function, depth + 1), function->inputs[input]);
    }
    if (reads_only_type(node, input)) return {};
    const bool passes_on =
        node.op_type == "Identity" || (node.op_type == "Cast" && !is_barrier(node));
    return passes_on ? use_in(uses, node.outputs[0]) : Use{Roles::of_input(node, input)};
  }

  // A function that calls itself finds its own entry still empty.
  const Uses& uses_inside(const onnx::Function& function, int depth) {
    if (functions_.try_emplace(&function).second) {
      Uses uses = find(function.nodes, import::names_of(function.outputs), depth);
      functions_[&function] = std::move(uses);
    }
    return functions_[&function];
  }

  import::Library library_;
  std::unordered_map<const onnx::Function*, Uses> functions_;
};

}  // namespace

Roles::Roles(const onnx::Model& model, const import::Names& outputs)
    : uses_(RoleFinder(model).find(model.graph.nodes, outputs, 0)) {}

Role Roles::of(const std::string& name) const {
  return use_in(uses_, name).role;
}

const onnx::Node* Roles::barrier_after(const std::string& name) const {
  const Use use = use_in(uses_, name);
  return use.role == Role::kUnused ? use.barrier : nullptr;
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
