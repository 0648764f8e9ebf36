// A graph as text, one node a line, for people and tests.
#pragma once

#include <string>

namespace azl {

class Graph;

std::string to_string(const Graph& graph);

}  // namespace azl
