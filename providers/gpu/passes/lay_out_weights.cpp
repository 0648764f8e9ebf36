#include "gpu/passes/lay_out_weights.h"

#include <numeric>

#include "ops/convolution.h"
#include "ops/movement.h"
#include "ops/view.h"
#include "passes/rewrite.h"

namespace azl::gpu {

Value stored_as(Value x, const Ints& order) {
  return transpose(emit(Copy{}, {transpose(x, order)}), inverse_permutation(order));
}

Ints kernel_first_order(int rank, bool transposed) {
  Ints order(rank - 2);
  std::iota(order.begin(), order.end(), 2);
  order.push_back(transposed ? 0 : 1);
  order.push_back(transposed ? 1 : 0);
  return order;
}

Graph lay_out_weights(const Graph& graph, const Library& library) {
  return rewrite(graph, [&](const Node& node) -> Values {
    const bool transposed = node.as<ConvTranspose>() != nullptr;
    if ((!transposed && node.as<Conv>() == nullptr) || library.takes(node)) return {};
    const Value weights = node.input(1);
    const Value stored = stored_as(weights, kernel_first_order(weights.rank(), transposed));
    return node.graph().copy(node, {node.input(0), stored});
  });
}

}  // namespace azl::gpu
