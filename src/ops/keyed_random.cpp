#include "ops/keyed_random.h"

#include "kernels/training.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace azl {
namespace {

Value shifted(Value bits, int places) {
  return binary(ScalarFunction::kShiftRight, bits, scalar_like(bits, places));
}

Value mix(Value bits) {
  const auto fold = [&](int round) {
    return binary(ScalarFunction::kXor, bits, shifted(bits, kernels::kMixShifts[round]));
  };
  bits = fold(0) * kernels::kMixFactors[0];
  bits = fold(1) * kernels::kMixFactors[1];
  return fold(2);
}

}  // namespace

Values KeyedRandom::decompose(Graph& graph, ValueSpan inputs) const {
  const Value key = inputs[0] + salt;
  const Value positions = cast(iota(graph, product(shape)), DType::kUint32) + slice(key, 0, 0, 1);
  const Value bits = mix(binary(ScalarFunction::kXor, mix(positions), slice(key, 0, 1, 1)));
  const Value top = cast(shifted(bits, 32 - kernels::kUniformBits), DType::kFloat32);
  return {reshape(top * (1.0 / (1 << kernels::kUniformBits)), shape)};
}

}  // namespace azl
