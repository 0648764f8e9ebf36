// A thread takes one pack of neighbouring elements of the result, so that a group's accesses are
// wide and contiguous wherever the strides allow.
#include "gpu/generator/generator.h"
#include "gpu/generator/regions.h"
#include "gpu/passes/fuse_epilogues.h"
#include "ir/basic_ops.h"
#include "ops/bit_cast.h"
#include "ops/movement.h"
#include "ops/view.h"

namespace azl::gpu {
namespace {

// OpenCL promises only 1,024 bytes of parameters.
constexpr size_t kMostOperands = 24;

bool needs_float64(const Region& region, const Node& node) {
  std::vector<DType> types;
  for (const Value input : node.inputs()) types.push_back(input.dtype());
  for (const auto& [op, operands, dtype] : region.instructions) {
    const auto* elementwise = std::get_if<Elementwise>(&op);
    const bool is_power = elementwise != nullptr && elementwise->function == ScalarFunction::kPow;
    if (is_power && !is_float(dtype) && is_float(types[operands[1]])) return true;
    types.push_back(dtype);
  }
  return false;
}

Refusal refuse_region(const Node& node, const Capabilities& device) {
  if (node.inputs().size() + node.types().size() > kMostOperands) return "it has too many operands";
  return needs_float64(region_of(node), node) ? refuse_type(DType::kFloat64, device) : Refusal();
}

void write_elementwise(Writer& w) {
  const Region region = region_of(w.node());
  const size_t input_count = w.node().inputs().size();
  std::vector<Array> arrays;
  std::vector<DType> types;
  for (size_t i = 0; i < input_count; ++i) {
    arrays.push_back(w.input(i).broadcast_to(region.shape).merged());
    types.push_back(arrays.back().dtype);
  }
  for (size_t i = 0; i < region.outputs.size(); ++i) arrays.push_back(w.output(i).merged());
  const int width = pack_width(arrays);
  w.begin_each(product(region.shape), width);
  for (size_t i = 0; i < input_count; ++i) {
    w.load(formatted("value{}", i), arrays[i], w.offset("index", arrays[i]), width);
  }
  write_region(w, region, std::move(types), width);
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    w.store(formatted("result{}", i), arrays[input_count + i], "index", width);
  }
}

void write_copy(Writer& w) {
  const Array x = w.input(0).as_bits().merged();
  const int width = pack_width({&x, 1});
  w.begin_each(x.count(), width);
  w.load("values", x, w.offset("index", x), width);
  w.store("values", w.output().as_bits().merged(), "index", width);
}

void write_iota(Writer& w) {
  w.begin_each(w.output().count());
  w.assign(w.output(), "index", "index");
}

// The sizes arrive as arguments, so nothing is copied and nothing waits.
void write_dim_tensor(Writer& w) {
  w.begin_each(1);
  const Shape& elements = w.op<DimTensor>().elements;
  for (size_t i = 0; i < elements.size(); ++i) {
    w.assign(w.output(), std::to_string(i), w.argument(elements[i]));
  }
}

}  // namespace

void add_elementwise_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Elementwise>, write_elementwise, refuse_region});
  table.push_back({kOpId<Cast>, write_elementwise});
  table.push_back({kOpId<Region>, write_elementwise, refuse_region});
  table.push_back({kOpId<Copy>, write_copy});
  table.push_back({kOpId<BitCast>, write_copy});
  table.push_back({kOpId<Iota>, write_iota});
  table.push_back({kOpId<DimTensor>, write_dim_tensor});
}

}  // namespace azl::gpu
