#include "ops/cache.h"

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace azl {

Types AppendToCache::infer(Graph& graph, ValueSpan inputs) const {
  constexpr std::string_view kProblem = "cannot append {} to the cache {}";
  const Value past = inputs[0];
  const Value rows = inputs[1];
  if (past.rank() != 4 || rows.rank() != 4 || past.dtype() != rows.dtype()) {
    fail(kProblem, rows, past);
  }
  for (const int axis : {0, 1, 3}) {
    graph.require_equal(past.dim(axis), rows.dim(axis), kProblem, rows, past);
  }
  graph.require_at_least(length, rows.dim(2), "{} do not fit a cache of {} rows", rows, length);
  return {{rows.dtype(), {rows.dim(0), rows.dim(1), length, rows.dim(3)}}};
}

Types GrowCache::infer(Graph& graph, ValueSpan inputs) const {
  Type type = inputs[0].type();
  type.shape[2] = graph.fresh_dim();
  return {type};
}

Value append_to_cache(Value past, Value rows, Value kept, Dim length) {
  kept = broadcast_to(cast(kept, DType::kInt64), {rows.dim(0)});
  return emit(AppendToCache{std::move(length)}, {past ? past : slice(rows, 2, 0, 0), rows, kept});
}

}  // namespace azl
