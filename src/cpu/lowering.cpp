#include "cpu/lowering.h"

#include <initializer_list>

#include "cpu/passes/fuse_convolutions.h"
#include "cpu/passes/fuse_epilogues.h"
#include "cpu/passes/fuse_quantized.h"
#include "cpu/passes/fuse_residual_norms.h"
#include "cpu/passes/legalize.h"
#include "cpu/passes/make_views.h"
#include "cpu/passes/merge_matmuls.h"
#include "cpu/passes/spread_multipliers.h"
#include "cpu/passes/stack_recurrences.h"
#include "cpu/passes/widen_halves.h"
#include "passes/fuse_regions.h"
#include "passes/pipeline.h"
#include "passes/recompute.h"

namespace azl::cpu {

Graph lower(const Graph& graph, bool optimize) {
  Graph lowered = legalize(graph);
  if (!optimize) return make_views(lowered);
  for (const Pass pass : {
           widen_halves,
           fuse_quantized,
           spread_multipliers,
           fuse_epilogues,
           stack_recurrences,
           merge_matmuls,
           fuse_convolutions,
           fuse_residual_norms,
           fuse_regions,
           make_views,
       }) {
    lowered = pass(lowered);
  }
  return recompute_cheap_results(std::move(lowered));
}

}  // namespace azl::cpu
