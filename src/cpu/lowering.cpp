#include "cpu/lowering.h"

#include <initializer_list>

#include "cpu/passes/legalize.h"
#include "cpu/passes/make_views.h"
#include "passes/pipeline.h"

namespace azl::cpu {
namespace {

const std::initializer_list<Pass> kFusions = {};

}  // namespace

Graph lower(const Graph& graph, bool optimize) {
  Graph lowered = legalize(graph);
  if (optimize) {
    for (const Pass pass : kFusions) lowered = pass(lowered);
  }
  return make_views(lowered);
}

}  // namespace azl::cpu
