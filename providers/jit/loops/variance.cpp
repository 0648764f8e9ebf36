#include "jit/loops/variance.h"

#include <algorithm>

#include "ir/basic_ops.h"

namespace azl::jit {

bool Variance::varies(const Node& node) {
  const auto is_varying = [&](Value input) { return input && varies_[input.node().id()]; };
  while (std::ssize(varies_) <= node.id()) {
    const Node& next = *node.graph().nodes()[varies_.size()];
    varies_.push_back(next.as<Input>() != nullptr ? inputs_seen_++ < changing_inputs_
                                                  : std::ranges::any_of(next.inputs(), is_varying));
  }
  return varies_[node.id()];
}

}  // namespace azl::jit
