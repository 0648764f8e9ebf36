#include "cpu/passes/make_views.h"

#include "cpu/kernel_table.h"
#include "passes/make_views.h"

namespace azl::cpu {

Graph make_views(const Graph& graph) {
  return azl::make_views(graph, [](const Node& node, size_t operand) {
    const KernelRow* row = find_kernel(node);
    return row != nullptr && row->takes_strides(operand);
  });
}

}  // namespace azl::cpu
