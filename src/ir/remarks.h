// Why a likely fusion or placement was declined, for `azolla info --plan`.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace azl {

struct Remark {
  Origin origin;
  std::string text;
};

class Remarks {
 public:
  std::vector<Remark> all;
};

// Costs nothing but its arguments unless the graph's options have a listener.
template <class... Args>
void remark(const Node& node, std::string_view pattern, const Args&... args) {
  if (Remarks* remarks = node.graph().options().remarks.get()) {
    remarks->all.push_back({node.origin(), formatted(pattern, args...)});
  }
}

}  // namespace azl
