// Both sides are rough times in nanoseconds. They need only tell a few additions between two of the
// CPU's nodes from a network, so the device's own time is left out.
#include "gpu/payoff.h"

#include <algorithm>

#include "ops/attention.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantized_products.h"
#include "runtime/partition.h"
#include "shape/analysis.h"

namespace azl::gpu {
namespace {

constexpr double kRoundTrip = 20'000;
constexpr double kPerByteMoved = 0.1;
constexpr double kCpuPerByte = 0.05;
constexpr double kCpuPerMultiplyAdd = 0.02;

// The stand-in for a size that only a run reveals.
constexpr int64_t kTypicalSize = 128;

double typical(const Dim& size) {
  const auto value_of = [](const Dim& symbol) -> std::optional<Dim> {
    return std::clamp(kTypicalSize, symbol.lowest(), symbol.highest());
  };
  try {
    const std::optional<Dim> value = substitute(size, value_of);
    if (value && value->is_static()) return static_cast<double>(value->value());
  } catch (const Error&) {
    return static_cast<double>(kMostSize);  // It overflowed.
  }
  return kTypicalSize;
}

double typical(DimSpan shape) {
  double count = 1;
  for (const Dim& size : shape) count *= typical(size);
  return count;
}

double bytes_of(ValueSpan values) {
  double bytes = 0;
  for (const Value x : values) bytes += x ? typical(x.shape()) * bit_width(x.dtype()) / 8 : 0;
  return bytes;
}

// For each element of the result.
double multiply_adds(const Node& node) {
  if (node.as<MatMul>() || node.as<IntegerMatMul>() || node.as<BlockMatMul>() ||
      node.as<GroupedMatMul>()) {
    return typical(node.input(0).dim(-1));
  }
  if (node.as<Conv>() || node.as<ConvTranspose>() || node.as<IntegerConv>()) {
    return typical(DimSpan(node.input(1).shape()).subspan(1));
  }
  return node.as<Attention>() ? 2 * typical(node.input(Attention::kKey).dim(2)) : 0;
}

double cpu_time(const Node& node) {
  if (!runs_as_kernel(node) || node.as<Slice>() || node.as<Broadcast>()) return 0;
  const double products = multiply_adds(node) * typical(node.output().shape());
  const double weights = products > 0 ? bytes_of(node.inputs()) : 0;
  return kCpuPerByte * (bytes_of(node.outputs()) + weights) + kCpuPerMultiplyAdd * products;
}

}  // namespace

Refusal refuse_small_part(const Graph& part) {
  double saved = 0;
  for (const Node* node : part.nodes()) saved += cpu_time(*node);
  const double moved = bytes_of(part.inputs()) + bytes_of(part.outputs());
  if (saved > kRoundTrip + kPerByteMoved * moved) return {};
  return "they are too little work to repay the transfers";
}

}  // namespace azl::gpu
