#include "gpu/passes/fuse_epilogues.h"

#include <numeric>

#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl::gpu {
namespace {

// Few enough for any device's limit on a kernel's parameters.
constexpr size_t kMostOperands = 12;

// The product that `input` is, if nothing else needs it and it has the epilogue's rows.
Value absorbable_product(Value input, const Shape& shape, const Library& library) {
  const Value product = input.from<Reshape>() != nullptr ? input.operand(0) : input;
  if (!product.from<MatMul>() && !product.from<Conv>() && !product.from<ConvTranspose>()) return {};
  if (!input.has_one_use() || !product.has_one_use() || product.is_constant()) return {};
  const Graph& graph = input.graph();
  const bool keeps_rows = !shape.empty() && graph.same(input.shape(), shape) &&
                          graph.same(product.dim(-1), shape.back());
  return keeps_rows && !library.takes(product.node()) ? product : Value();
}

Values fuse(const Node& node, const Library& library) {
  if (node.as<Region>() == nullptr && !fits_in_region(node)) return {};
  if (node.inputs().size() + node.types().size() > kMostOperands || library.takes(node)) return {};
  for (size_t position = 0; position < node.inputs().size(); ++position) {
    const Value product = absorbable_product(node.input(position), node.output().shape(), library);
    if (!product) continue;
    Values operands = node.inputs();
    operands.erase(operands.begin() + static_cast<ptrdiff_t>(position));
    operands.insert(operands.begin(), {product.operand(0), product.operand(1)});
    return emit_all(Fused{product.node().op_ref(), product.shape(), region_of(node), position},
                    std::move(operands));
  }
  return {};
}

}  // namespace

Shape Fused::parameters() const {
  Shape sizes = product->parameters();
  sizes.insert(sizes.end(), epilogue.shape.begin(), epilogue.shape.end());
  return sizes;
}

std::string Fused::describe() const {
  return formatted("{} {} as {} of {}", product->name(), product->describe(), position,
                   epilogue.describe());
}

bool Fused::operator==(const Fused& other) const {
  return product->equals(*other.product) && epilogue == other.epilogue &&
         position == other.position;
}

const Op& product_of(const Node& node) {
  const Fused* fused = node.as<Fused>();
  return fused != nullptr ? *fused->product : node.op();
}

const Shape& product_shape(const Node& node) {
  const Fused* fused = node.as<Fused>();
  return fused != nullptr ? fused->product_shape : node.output().shape();
}

Region region_of(const Node& node) {
  if (const Region* region = node.as<Region>()) return *region;
  const auto count = static_cast<int>(node.inputs().size());
  std::vector<int> operands(count);
  std::iota(operands.begin(), operands.end(), 0);
  return {node.output().shape(), {instruction_for(node, std::move(operands))}, {count}};
}

Graph fuse_epilogues(const Graph& graph, const Library& library) {
  return rewrite(graph, [&](const Node& node) { return fuse(node, library); });
}

}  // namespace azl::gpu
