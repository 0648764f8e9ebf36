#include "cpu/passes/fuse_convolutions.h"

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "passes/rewrite.h"

namespace azl::cpu {

Graph fuse_convolutions(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    if (is_fast_convolution(node)) return Values{emit(FusedConv::of(node), node.inputs())};
    return replace_with(absorb_into<FusedConv>(node));
  });
}

}  // namespace azl::cpu
