#include "ir/printer.h"

#include "ir/graph.h"

namespace azl {
namespace {

std::string value_name(Value value) {
  if (!value) return "_";
  if (value.index() == 0) return formatted("%{}", value.node().id());
  return formatted("%{}.{}", value.node().id(), value.index());
}

// Constants stand in line, so that the text lists only what runs.
std::string operand_list(const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) {
    if (!value.is_constant()) {
      names.push_back(value_name(value));
      continue;
    }
    const std::string content = value.node().inputs().empty() ? value.node().op().describe() : "";
    names.push_back(content.empty() ? to_string(value) : formatted("{} {{{}}}", value, content));
  }
  return joined(names, ", ");
}

std::string node_line(const Node& node) {
  std::string line = node.types().empty() ? "" : formatted("%{} = ", node.id());
  line += formatted("{}({})", node.op().name(), operand_list(node.inputs()));
  if (const std::string attributes = node.op().describe(); !attributes.empty()) {
    line += formatted(" {{{}}}", attributes);
  }
  if (!node.types().empty()) line += " : " + joined(node.types(), ", ");
  if (!node.origin().empty()) line += "  # " + origin_text(node.origin());
  if (node.origin().size() > 1) line += formatted(" and {} more", node.origin().size() - 1);
  return line;
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Node* node : graph.nodes()) {
    if (!node->is_constant()) text += node_line(*node) + "\n";
  }
  return text + "return " + operand_list(graph.outputs()) + "\n";
}

}  // namespace azl
