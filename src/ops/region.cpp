#include "ops/region.h"

#include "ops/movement.h"

namespace azl {

Types Region::infer(Graph& /*graph*/, ValueSpan inputs) const {
  AZL_ASSERT(inputs.size() <= kMostInputs && instructions.size() <= kMostInstructions);
  Types types;
  for (const int output : outputs) {
    types.push_back({instructions.at(output - inputs.size()).dtype, shape});
  }
  return types;
}

Values Region::decompose(Graph& /*graph*/, ValueSpan inputs) const {
  Values values(inputs.begin(), inputs.end());
  for (const Instruction& instruction : instructions) {
    Values operands;
    for (const int operand : instruction.operands) operands.push_back(values[operand]);
    values.push_back(
        std::visit([&](const auto& op) { return emit(op, operands); }, instruction.op));
  }
  Values results;
  for (const int output : outputs) results.push_back(broadcast_to(values[output], shape));
  return results;
}

std::string Region::describe() const {
  std::string text;
  for (const Instruction& instruction : instructions) {
    const auto* elementwise = std::get_if<Elementwise>(&instruction.op);
    const std::string name =
        elementwise != nullptr ? elementwise->describe() : formatted("to {}", instruction.dtype);
    text += formatted("{} ({}); ", name, joined(instruction.operands, ","));
  }
  return formatted("{}gives {}", text, joined(outputs, ","));
}

bool fits_in_region(const Node& node) {
  if (node.as<Elementwise>() == nullptr && node.as<Cast>() == nullptr) return false;
  for (const Value input : node.inputs()) {
    if (is_sub_byte(input.dtype())) return false;
  }
  return !is_sub_byte(node.output().dtype());
}

Region::Instruction instruction_for(const Node& node, std::vector<int> operands) {
  const DType dtype = node.output().dtype();
  if (const auto* op = node.as<Cast>()) return {*op, std::move(operands), dtype};
  return {*node.as<Elementwise>(), std::move(operands), dtype};
}

}  // namespace azl
