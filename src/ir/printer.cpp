#include "ir/printer.h"

#include "ir/graph.h"

namespace azl {
namespace {

std::string value_name(Value value) {
  if (!value) return "_";
  if (value.index() == 0) return formatted("%{}", value.node().id());
  return formatted("%{}.{}", value.node().id(), value.index());
}

// A list of sizes says something, and one of weights does not.
bool shows_elements(Value constant) {
  constexpr int64_t kMostFloats = 4;
  if (!constant.node().inputs().empty()) return false;
  return !is_float(constant.dtype()) || constant.type().count().highest() <= kMostFloats;
}

// Constants stand in line, so that the text lists only what runs.
std::string operand_list(const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) {
    if (!value.is_constant()) {
      names.push_back(value_name(value));
      continue;
    }
    const std::string content = shows_elements(value) ? value.node().op().describe() : "";
    names.push_back(content.empty() ? to_string(value) : formatted("{} {{{}}}", value, content));
  }
  return joined(names, ", ");
}

}  // namespace

std::string node_text(const Node& node) {
  std::string line = node.types().empty() ? "" : formatted("%{} = ", node.id());
  line += formatted("{}({})", node.op().name(), operand_list(node.inputs()));
  if (const std::string attributes = node.op().describe(); !attributes.empty()) {
    line += formatted(" {{{}}}", attributes);
  }
  if (!node.types().empty()) line += " : " + joined(node.types(), ", ");
  return line;
}

std::string return_text(const Graph& graph) {
  return "return " + operand_list(graph.outputs());
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Node* node : graph.nodes()) {
    if (node->is_constant()) continue;
    const Origin& origin = node->origin();
    text += node_text(*node);
    if (!origin.empty()) text += "  # " + origin_text(origin);
    if (origin.size() > 1) text += formatted(" and {} more", origin.size() - 1);
    text += "\n";
  }
  return text + return_text(graph) + "\n";
}

}  // namespace azl
