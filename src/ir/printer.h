// A graph as text, one node a line, for people and tests.
#pragma once

#include <string>

namespace azl {

class Graph;
class Node;

std::string to_string(const Graph& graph);

// Its lines: that of a node without its origin, and the last.
std::string node_text(const Node& node);
std::string return_text(const Graph& graph);

}  // namespace azl
