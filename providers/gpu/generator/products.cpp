// Matrix products: in tiles, unless the result has so few rows or columns that most of each tile
// would be empty. Where the sizes are symbolic, both kernels are made and each run launches one.
#include "gpu/generator/generator.h"
#include "gpu/generator/regions.h"
#include "gpu/generator/teams.h"
#include "gpu/generator/tiled_product.h"
#include "gpu/passes/fuse_epilogues.h"
#include "ops/matmul.h"
#include "ops/quantized_products.h"

namespace azl::gpu {
namespace {

constexpr int64_t kFewestTiledLines = 5;

// A team makes one element, so a decoder's weights are read once, by many threads at a time. Its
// lanes take turns at fetching along the depth.
void write_dot_products(Writer& w, const TiledProduct& product) {
  const DType dtype = w.input(0).dtype;
  const Text type = arithmetic_type(dtype);
  const int width = product.left.is_along_depth && product.right.is_along_depth
                        ? std::min(product.left.width, product.right.width)
                        : 1;
  Teams teams(w, min(product.depth, 1024), product.right.is_along_depth, 32);
  teams.begin(product.batch * product.rows * product.columns);
  w.share_among_sizes();
  const Texts at = w.coordinates("item", {product.batch, product.rows, product.columns});
  w.write("const index_t batch = $batch, shift = 0;", {{"batch", at[0]}});
  product.left.prepare(at[1]);
  product.right.prepare(at[2]);
  w.write(R"(
    $T sum = 0;
    for (index_t k = lane * $width; k < $depth; k += $lanes * $width) {)",
          {{"T", type},
           {"width", std::to_string(width)},
           {"depth", w.argument(product.depth)},
           {"lanes", std::to_string(teams.lanes())}});
  product.left.fetch("a", width);
  product.right.fetch("b", width);
  w.write(formatted("EACH(e, {}) sum = {};", width, multiply_add(dtype, "a[e]", "b[e]", "sum")));
  w.close_to(0);
  teams.combine("sum", dtype, ScalarFunction::kAdd);
  w.write("if (!is_real || lane != 0) return;\n$T done[1] = {sum};", {{"T", type}});
  write_epilogue(w, "done", w.let(formatted("item / {}", w.argument(product.columns))), at[2], 1);
}

void write_product(Writer& w, TiledProduct product) {
  const Dim batch = product.batch;
  const Dim is_thin = is_less(min(product.rows, product.columns), kFewestTiledLines);
  product.batch = is_thin * batch;
  if (!is_thin.is(0)) write_dot_products(w, product);
  product.batch = (1 - is_thin) * batch;
  if (!is_thin.is(1)) write_tiled_product(w, product);
}

Array over_batch(const Array& x, Shape batch) {
  batch.insert(batch.end(), x.shape.end() - 2, x.shape.end());
  return x.broadcast_to(batch);
}

void write_matmul(Writer& w) {
  const Shape& shape = product_shape(w.node());
  const int rank = static_cast<int>(shape.size());
  const Shape batch(shape.begin(), shape.end() - 2);
  const Array a = over_batch(w.input(0), batch);
  const Array b = over_batch(w.input(1), batch);

  // With one right matrix for all, the left ones are only more rows.
  const int axes = b.axes(0, rank - 2).merged().strides == Shape{0} ? 0 : rank - 2;
  const Matrices left = {a.axes(0, axes), a.axes(axes, rank - 1), a.axes(rank - 1, rank)};
  const Matrices right = {b.axes(0, axes), b.axes(rank - 1, rank), b.axes(rank - 2, rank - 1)};
  write_product(w, {left.batch.count(), left.lines.count(), shape.back(), left.depth.count(),
                    factor_of(w, left), factor_of(w, right)});
}

// The weights stay compressed, and are decoded as they are fetched.
Factor decoded_weights(Writer& w, const Dim& depth) {
  const BlockMatMul& op = w.op<BlockMatMul>();
  const auto prepare = [&w](const Text& line) {
    w.write("const index_t weights = $line;", {{"line", line}});
  };
  const auto fetch = [&w, &op](const Text& name, int width) {
    const auto of_block = [&](size_t operand) {
      return w.read(w.input(operand), w.offset_at({"weights", "block"}, w.input(operand)));
    };
    w.write(
        R"(
      const index_t block = k / $block_size;
      const f32 scale = $scale, zero = $zero;
      f32 $name[$width];
      EACH(e, $width) {
        const int bit = (k % $block_size + e) * $bits;
        $name[e] = (($byte >> bit % 8 & (1 << $bits) - 1) - zero) * scale;
      })",
        {{"block_size", w.literal(op.block_size)},
         {"scale", of_block(2)},
         {"zero", w.node().input(3) ? of_block(3) : std::to_string(1 << (op.bits - 1))},
         {"name", name},
         {"width", std::to_string(width)},
         {"bits", std::to_string(op.bits)},
         {"byte", w.read(w.input(1), w.offset_at({"weights", "block", "bit / 8"}, w.input(1)))}});
  };
  return {true, is_multiple(depth, 4) && op.block_size % 4 == 0 ? 4 : 1, prepare, fetch};
}

void write_block_matmul(Writer& w) {
  const Array a = w.input(0);
  const int last = a.rank() - 1;
  const Matrices left = {a.axes(0, 0), a.axes(0, last), a.axes(last, last + 1)};
  write_product(w, {1, left.lines.count(), w.output().shape.back(), a.shape[last],
                    factor_of(w, left), decoded_weights(w, a.shape[last])});
}

Refusal refuse_block_matmul(const Node& node, const Capabilities& /*device*/) {
  return 8 % node.as<BlockMatMul>()->bits != 0 ? "its codes straddle bytes" : Refusal();
}

}  // namespace

void add_product_kernels(GeneratorTable& table) {
  table.push_back({kOpId<MatMul>, write_matmul});
  table.push_back({kOpId<BlockMatMul>, write_block_matmul, refuse_block_matmul});
}

}  // namespace azl::gpu
