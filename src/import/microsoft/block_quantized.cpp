// The com.microsoft operators on weights that are quantised in blocks.
#include <bit>

#include "import/floats.h"
#include "import/matmul.h"
#include "import/quantized.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/quantized_products.h"

namespace azl::import {
namespace {

int read_bits(const NodeContext& node) {
  const int64_t bits = node.int_attribute("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("bits must be 2, 4 or 8, not {}", bits);
  return static_cast<int>(bits);
}

int64_t checked_block_size(int64_t size) {
  if (size < 16 || size > (1 << 30) || !std::has_single_bit(static_cast<uint64_t>(size))) {
    fail("block_size must be a power of 2 from 16 to 2^30, not {}", size);
  }
  return size;
}

// ---- MatMulNBits ----

// Exporters write these operands flat or with their axes.
Value with_shape(Value x, Shape shape, std::string_view name) {
  x.graph().require_equal(x.type().count(), product(shape), "{} is {}, but must have the shape {}",
                          name, x, shape);
  return reshape(x, std::move(shape));
}

// Floats [columns, blocks], or null. Float16 holds every packed zero point.
Value block_zero_points(const NodeContext& node, int bits, const Dim& columns, const Dim& blocks) {
  if (!node.has_input(3)) return {};
  if (node.input(3).dtype() != DType::kUint8) {
    return with_shape(float_input(node, 3), {columns, blocks}, "zero_points");
  }
  const Dim bytes = ceil_div(blocks * bits, Dim(8));
  const Value packed = with_shape(node.input(3), {columns, bytes}, "zero_points");
  return cast(unpack_codes(packed, bits, blocks), DType::kFloat16);
}

// With g_idx, each row of the weights names the block whose scale and zero point it takes.
Value regrouped_product(const NodeContext& node, const BlockMatMul& op, const Values& operands) {
  const Value a = operands[0];
  const Dim& depth = a.dim(-1);
  const Value listed = node.input(4);
  if (listed.rank() != 1 || !is_integer(listed.dtype())) fail("g_idx must be a list: {}", listed);
  node.graph().require_at_least(listed.dim(0), depth, "g_idx is {}, but K is {}", listed, depth);
  const Value groups =
      require_within(slice(listed, 0, 0, depth), 0, operands[2].dim(1) - 1, "group index");
  const auto per_row = [&](Value x) { return gather(cast(x, DType::kFloat32), groups, 1); };
  const Value padded = merge_axes(unpack_codes(operands[1], op.bits, op.block_size), 1, 3);
  const Value codes = cast(slice(padded, 1, 0, depth), DType::kFloat32);
  const Value steps = operands[3] ? codes - per_row(operands[3]) : codes - (1 << (op.bits - 1));
  return matmul_with_vectors(a, swap_axes(steps * per_row(operands[2]), 0, 1));
}

Value block_product(const NodeContext& node, Value a, const Dim& columns) {
  const BlockMatMul op{read_bits(node), checked_block_size(node.int_attribute("block_size")),
                       node.int_attribute("accuracy_level", 0) == 4};
  const Value codes = node.input(1);
  if (codes.dtype() != DType::kUint8) fail("B must be uint8, but is {}", codes);

  // Empty weights stand for a projection that is left out.
  if (node.static_size(min(codes.type().count(), 1)) == 0) {
    Shape shape = a.shape();
    shape.back() = columns;
    return zeros(node.graph(), shape, DType::kFloat32);
  }
  const Dim blocks = ceil_div(Dim(node.int_attribute("K")), Dim(op.block_size));
  const Values operands = {a,
                           with_shape(codes, {columns, blocks, op.block_size * op.bits / 8}, "B"),
                           with_shape(float_input(node, 2), {columns, blocks}, "scales"),
                           block_zero_points(node, op.bits, columns, blocks)};
  return node.has_input(4) ? regrouped_product(node, op, operands) : emit(op, operands);
}

Value mat_mul_n_bits(NodeContext& node) {
  if (node.int_attribute("weight_prepacked", 0) != 0) {
    fail(ErrorCode::kUnsupported, "the weights are prepacked for a GPU");
  }
  const Value a = float_input(node, 0);
  const int64_t depth = node.int_attribute("K");
  const int64_t columns = node.int_attribute("N");
  if (depth < 0 || columns < 0) fail("K and N are {} and {}: one is negative", depth, columns);
  node.graph().require_equal(a.dim(-1), depth, "A is {}, but K is {}", a, depth);
  Shape shape = a.shape();
  shape.back() = depth;
  Value y = block_product(node, reshape(cast(a, DType::kFloat32), shape), columns);
  if (node.has_input(5)) y = y + with_shape(float32_input(node, 5), {columns}, "the bias");
  return cast(y, a.dtype());
}

// ---- GatherBlockQuantized ----

// The operands of GatherBlockQuantized. Where the data are uint8, they hold codes of `bits` bits.
struct BlockTable {
  Value data;
  Value scales;
  Value zeros;  // May be null.
  int bits;
  int gather_axis;
  int block_axis;
  int64_t block_size;
  Shape shape;  // In codes.
};

BlockTable read_block_table(const NodeContext& node) {
  BlockTable table{node.input(0), float_input(node, 2), node.optional_input(3)};
  const Value data = table.data;
  table.bits = data.dtype() == DType::kUint8 ? read_bits(node) : 8;
  table.gather_axis = normalize_axis(node.int_attribute("gather_axis", 0), data.rank());
  table.block_axis = normalize_axis(node.int_attribute("quantize_axis", 1), data.rank());
  table.shape = data.shape();
  table.shape.back() = table.shape.back() * (8 / table.bits);
  if (table.bits < 8 && table.gather_axis + 1 == data.rank()) {
    fail("cannot gather along the axis in which the codes of {} are packed", data);
  }
  const int64_t block_size = node.int_attribute("block_size", 128);
  table.block_size = block_size == 0 && is_float(data.dtype())
                         ? node.static_size(max(table.shape[table.block_axis], 1))
                         : checked_block_size(block_size);

  // A scale of floats may be shared along any axis.
  Shape blocks = table.shape;
  blocks[table.block_axis] = ceil_div(blocks[table.block_axis], Dim(table.block_size));
  if (is_float(data.dtype()) && table.scales.rank() == data.rank()) {
    table.scales = broadcast_to(table.scales, blocks);
  }
  require_shape(table.scales, blocks, "scales");
  if (table.zeros) {
    if (table.zeros.dtype() != data.dtype()) fail("{} cannot shift {}", table.zeros, data);
    blocks.back() = ceil_div(blocks.back() * table.bits, Dim(8));
    require_shape(table.zeros, blocks, "zero_points");
  }
  return table;
}

// The indices are in range and not negative.
Value gather_blocks(const BlockTable& table, Value indices) {
  const bool across_blocks = table.gather_axis == table.block_axis;
  const Value blocks =
      across_blocks ? indices / dim_scalar(indices.graph(), table.block_size) : indices;
  const auto floats = [&](Value source, Value at, const Dim& count) {
    const Value gathered = gather(source, at, table.gather_axis);
    return cast(unpack_codes(gathered, table.bits, count), DType::kFloat32);
  };
  const Value codes = floats(table.data, indices, table.shape.back());
  const Value scales = cast(gather(table.scales, blocks, table.gather_axis), DType::kFloat32);
  const int middle = table.data.dtype() == DType::kUint8 ? 1 << (table.bits - 1) : 0;
  const Value zeros =
      table.zeros ? floats(table.zeros, blocks, table.scales.dim(-1)) : scalar_like(codes, middle);
  if (across_blocks) return (codes - zeros) * scales;
  const int shift = table.block_axis > table.gather_axis ? indices.rank() - 1 : 0;
  return dequantize_blocks({codes, scales, zeros}, table.block_axis + shift, table.block_size);
}

// An index out of range gives zeros.
Value gather_block_quantized(NodeContext& node) {
  const BlockTable table = read_block_table(node);
  if (!is_integer(node.input(1).dtype())) fail("the indices {} must be integers", node.input(1));
  const Value given = cast(node.input(1), DType::kInt64);
  const Value size = dim_scalar(node.graph(), table.shape[table.gather_axis]);
  const Value first = scalar_like(given, 0);
  const Value indices = select(less(given, first), given + size, given);
  Value is_valid = logical_and(less_equal(first, indices), less(indices, size));
  const Value y = gather_blocks(table, select(is_valid, indices, first));
  Shape shape = is_valid.shape();
  shape.insert(shape.end(), table.data.rank() - table.gather_axis - 1, 1);
  is_valid = reshape(is_valid, shape);
  return cast(only_where(is_valid, y), table.scales.dtype());
}

}  // namespace

void add_block_quantized_operators(OperatorTable& table) {
  table.push_back({kMicrosoft, "GatherBlockQuantized", 1, gather_block_quantized});
  table.push_back({kMicrosoft, "MatMulNBits", 1, mat_mul_n_bits});
}

}  // namespace azl::import
