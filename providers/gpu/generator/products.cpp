// Matrix products: in tiles, unless the result has so few rows or columns that most of each tile
// would be empty. Where the sizes are symbolic, both kernels are made and each run launches one.
#include "gpu/generator/generator.h"
#include "gpu/generator/regions.h"
#include "gpu/generator/teams.h"
#include "gpu/generator/tiled_product.h"
#include "gpu/passes/fuse_epilogues.h"
#include "ops/matmul.h"

namespace azl::gpu {
namespace {

constexpr int64_t kFewestTiledLines = 5;

Array over_batch(const Array& x, Shape batch) {
  batch.insert(batch.end(), x.shape.end() - 2, x.shape.end());
  return x.broadcast_to(batch);
}

// A team makes one element, so a decoder's weights are read once, by many threads at a time.
void write_dot_products(Writer& w, const Matrices& left, const Matrices& right, const Dim& batch) {
  const DType dtype = left.depth.dtype;
  const Dim rows = left.lines.count();
  const Dim columns = right.lines.count();
  const Dim depth = left.depth.count();
  Teams teams(w, min(depth, 1024), !right.lines.merged().strides.back().is(1), 32);
  teams.begin(batch * rows * columns);
  w.share_among_sizes();
  const Texts at = w.coordinates("item", {batch, rows, columns});
  const auto element = [&](const Matrices& side, const Text& line) {
    const Text first =
        w.let(formatted("{} + {}", w.offset(at[0], side.batch), w.offset(line, side.lines)));
    return w.read(side.depth, formatted("{} + {}", first, w.offset("k", side.depth)));
  };
  const Text a = element(left, at[1]);
  const Text b = element(right, at[2]);
  w.write("$T sum = 0;\nfor (index_t k = lane; k < $depth; k += $lanes) sum = $next;",
          {{"T", arithmetic_type(dtype)},
           {"depth", w.argument(depth)},
           {"lanes", std::to_string(teams.lanes())},
           {"next", multiply_add(dtype, a, b, "sum")}});
  teams.combine("sum", dtype, ScalarFunction::kAdd);
  w.write("if (!is_real || lane != 0) return;\n$T done[1] = {sum};", {{"T", arithmetic_type(dtype)}});
  write_epilogue(w, "done", w.let(formatted("item / {}", w.argument(columns))), at[2], 1);
}

void write_matmul(Writer& w) {
  const Shape& shape = product_shape(w.node());
  const int rank = static_cast<int>(shape.size());
  const Shape batch(shape.begin(), shape.end() - 2);
  const Array a = over_batch(w.input(0), batch);
  const Array b = over_batch(w.input(1), batch);

  // With one right matrix for all, the left ones are only more rows.
  const int batch_axes = b.axes(0, rank - 2).merged().strides == Shape{0} ? 0 : rank - 2;
  const Matrices left = {a.axes(0, batch_axes), a.axes(batch_axes, rank - 1), a.axes(rank - 1, rank)};
  const Matrices right = {b.axes(0, batch_axes), b.axes(rank - 1, rank), b.axes(rank - 2, rank - 1)};
  const Dim count = left.batch.count();
  const Dim rows = left.lines.count();
  const Dim is_thin = is_less(min(rows, shape.back()), kFewestTiledLines);
  if (!is_thin.is(0)) write_dot_products(w, left, right, is_thin * count);
  if (is_thin.is(1)) return;
  write_tiled_product(w, {(1 - is_thin) * count, rows, shape.back(), left.depth.count(),
                          factor_of(w, left), factor_of(w, right)});
}

}  // namespace

void add_product_kernels(GeneratorTable& table) {
  table.push_back({kOpId<MatMul>, write_matmul});
}

}  // namespace azl::gpu
