#include "base/weight_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace azl {
namespace {

TEST(WeightMemory, FreeingABlockLeavesItsNeighboursIntact) {
  const std::vector<size_t> sizes = {0, 100, 400'001, 400'001, 3'000'003, 500'000};
  std::vector<WeightMemory> blocks;
  for (const size_t size : sizes) {
    const WeightMemory& block = blocks.emplace_back(allocate_weights(size));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data) % kMemoryAlignment, 0);
    std::fill_n(block.data, size, static_cast<std::byte>(blocks.size()));
  }
  for (size_t i = 1; i < sizes.size(); i += 2) blocks[i].storage.reset();
  for (size_t i = 0; i < sizes.size(); i += 2) {
    const std::byte* data = blocks[i].data;
    EXPECT_EQ(std::count(data, data + sizes[i], static_cast<std::byte>(i + 1)), sizes[i]);
  }
}

}  // namespace
}  // namespace azl
