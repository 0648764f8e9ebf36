// A provider that has no kernel for keyed random numbers must draw the same ones as the CPU.
#include "ops/keyed_random.h"

#include <gtest/gtest.h>

#include "cpu/provider.h"
#include "ir/constants.h"

namespace azl {
namespace {

TEST(KeyedRandom, ItsDecompositionHasTheKernelsBits) {
  Graph graph({cpu::make_evaluator(Threads(2), 0)});
  const Values key = {constant(graph, Tensor::of<uint32_t>({2}, {0xFFFFFF00, 0x89ABCDEF}))};
  const KeyedRandom op = {{3, 20011}, 0x9E3779B9};
  EXPECT_TRUE(identical(evaluate(emit(op, key)), evaluate(op.decompose(graph, key)[0])));
}

}  // namespace
}  // namespace azl
