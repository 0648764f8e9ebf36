// A group makes a square tile of the result, 64 x 64 with 256 threads. It walks the depth in slabs,
// which its threads copy into shared memory together. Each thread then keeps 4 x 4 sums in
// registers, so that it makes sixteen multiplications from eight reads.
#include "gpu/generator/tiled_product.h"

#include "gpu/generator/regions.h"

namespace azl::gpu {
namespace {

struct Tiling {
  explicit Tiling(int threads) : side(threads == 256 ? 64 : 32), slab(threads * 4 / side) {}

  int side;
  int slab;
};

// Declares where in the slab called `name` the thread's four elements go.
void prepare(Writer& w, const Tiling& tiling, const Factor& factor, const Text& name,
             const Text& first, const Text& count) {
  const int across = (factor.is_along_depth ? tiling.slab : tiling.side) / 4;
  const Text slow = formatted("THREAD / {}", across);
  const Text fast = formatted("THREAD % {} * 4", across);
  w.share(arithmetic_type(w.input(0).dtype),
          formatted("{}[{}][{}]", name, tiling.slab, tiling.side + 4));
  w.write(formatted("const int {}_line = {};", name, factor.is_along_depth ? slow : fast));
  w.write(formatted("const int {}_k = {};", name, factor.is_along_depth ? fast : slow));
  w.write(formatted("const index_t {0}_room = {1} - {2} - {0}_line;", name, count, first));
  factor.prepare(w.let(formatted("{0}_room > 0 ? {1} + {0}_line : 0", name, first)));
}

void fill_slab(Writer& w, const Factor& factor, const Text& name) {
  const int depth = w.depth();
  const bool along = factor.is_along_depth;
  w.write(R"({
    real four[4] = {0};
    EACH(part, $parts) {
      const index_t k = start + $k + $deeper;
      const int shift = $shift;
      if (k < depth && shift < $room) {)",
          {{"parts", std::to_string(4 / factor.width)},
           {"k", name + "_k"},
           {"deeper", along ? "part" : "0"},
           {"shift", along ? "0" : "part"},
           {"room", name + "_room"}});
  factor.fetch("fetched", factor.width);
  w.write(formatted("EACH(e, {}) four[part + e] = fetched[e];", factor.width));
  w.close_to(depth + 1);
  w.write(formatted(along ? "EACH(e, 4) {0}[{0}_k + e][{0}_line] = four[e];"
                          : "EACH(e, 4) {0}[{0}_k][{0}_line + e] = four[e];",
                    name));
  w.close_to(depth);
}

void store_sums(Writer& w, const TiledProduct& product) {
  const int width = is_multiple(product.columns, 4) ? 4 : 1;
  w.write(R"(
    EACH(i, 4) EACH(part, $parts) {
      const index_t row = first_row + down + i;
      const index_t column = first_column + along + part;
      if (row < rows && column < columns) {
        real done[$width];
        EACH(e, $width) done[e] = sums[i][part + e];)",
          {{"parts", std::to_string(4 / width)}, {"width", std::to_string(width)}});
  const bool beside = product.is_side_by_side;
  write_epilogue(w, "done", w.let(beside ? "row" : "batch * rows + row"),
                 w.let(beside ? "batch * columns + column" : "column"), width);
}

}  // namespace

Factor factor_of(Writer& w, const Matrices& matrices) {
  const Array lines = matrices.lines.merged();
  const Array depth = matrices.depth.merged();
  const bool along = depth.strides.back().is(1) || lines.rank() > 1 || !lines.strides[0].is(1);
  const Array whole = along ? matrices.batch.followed_by(lines).followed_by(depth)
                            : matrices.batch.followed_by(depth).followed_by(lines);
  const int width = whole.packs(4) ? 4 : 1;
  const Text first = formatted("first{}", whole.buffer.position);
  const auto prepare = [=, &w](const Text& line) {
    w.write(formatted("const index_t {} = {} + {};", first, w.offset("batch", matrices.batch),
                      w.offset(line, lines)));
  };
  const auto fetch = [=, &w](const Text& name, int count) {
    w.load(name, whole, formatted("{} + shift + {}", first, w.offset("k", depth)), count);
  };
  return {along, width, prepare, fetch};
}

void write_tiled_product(Writer& w, const TiledProduct& product) {
  const DType dtype = w.input(0).dtype;
  const Tiling tiling(w.device().group_size);
  const Dim row_tiles = ceil_div(product.rows, Dim(tiling.side));
  const Dim column_tiles = ceil_div(product.columns, Dim(tiling.side));
  w.begin(w.device().group_size, product.batch * row_tiles * column_tiles);
  w.share_among_sizes();
  w.write(R"(
    typedef $T real;
    const index_t rows = $rows, columns = $columns, depth = $depth;
    const index_t row_tiles = $row_tiles, column_tiles = $column_tiles;
    const index_t batch = GROUP / column_tiles / row_tiles;
    const index_t first_row = GROUP / column_tiles % row_tiles * $side;
    const index_t first_column = GROUP % column_tiles * $side;
    const int down = THREAD / ($side / 4) * 4;
    const int along = THREAD % ($side / 4) * 4;
    real sums[4][4] = {{0}};)",
          {{"T", arithmetic_type(dtype)},
           {"rows", w.argument(product.rows)},
           {"columns", w.argument(product.columns)},
           {"depth", w.argument(product.depth)},
           {"row_tiles", w.argument(row_tiles)},
           {"column_tiles", w.argument(column_tiles)},
           {"side", std::to_string(tiling.side)}});
  prepare(w, tiling, product.left, "left", "first_row", "rows");
  prepare(w, tiling, product.right, "right", "first_column", "columns");
  w.write(formatted("for (index_t start = 0; start < depth; start += {}) {{", tiling.slab));
  fill_slab(w, product.left, "left");
  fill_slab(w, product.right, "right");
  w.write(R"(
      BARRIER();
      EACH(k, $slab) {
        real a[4], b[4];
        EACH(i, 4) a[i] = left[k][down + i];
        EACH(j, 4) b[j] = right[k][along + j];
        EACH(i, 4) EACH(j, 4) sums[i][j] = $sum;
      }
      BARRIER();
    })",
          {{"slab", std::to_string(tiling.slab)},
           {"sum", multiply_add(dtype, "a[i]", "b[j]", "sums[i][j]")}});
  store_sums(w, product);
}

}  // namespace azl::gpu
