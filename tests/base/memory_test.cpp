#include "base/memory.h"

#include <algorithm>
#include <thread>

#include "base/poison.h"
#include "base/recycling.h"
#include "test_support.h"

namespace azl {
namespace {

constexpr uint64_t kSmallIn32Bits = (uint64_t{1} << 50) + 8;

bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % kMemoryAlignment == 0;
}

TEST(Buffer, IsAlignedAndWritableAtEverySize) {
  for (const size_t size : {0, 1, 63, 4096, 3 << 20}) {
    const Buffer buffer(size);
    EXPECT_TRUE(is_aligned(buffer.data()));
    std::fill_n(buffer.as<char>(), buffer.size(), 'x');
  }
}

TEST(Buffer, RefusesAnImpossibleSize) {
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "cannot allocate", [] { Buffer{SIZE_MAX}; }));
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "1.0 PiB", [] { Buffer{kSmallIn32Bits}; }));
}

TEST(RecycledBuffer, KeepsALargeBlockThroughSmallerRequests) {
  constexpr uint64_t kLarge = 40 << 20;
  constexpr std::byte kMark{0x5A};
  *RecycledBuffer(kLarge).data() = kMark;
  const RecycledBuffer small(kLarge / 8);
  *small.data() = {};
  EXPECT_EQ(*RecycledBuffer(kLarge).data(), kMark);
  EXPECT_EQ(*RecycledBuffer(kLarge * 3 / 4).data(), kMark);
}

// Each level checks that the deeper ones left its bytes alone.
void use_nested_scratch(int depth, size_t size) {
  const Scratch scratch(size);
  EXPECT_TRUE(is_aligned(scratch.as<char>()));
  std::fill_n(scratch.as<char>(), size, static_cast<char>(depth));
  if (depth > 0) use_nested_scratch(depth - 1, size * 3 + 1);
  EXPECT_EQ(std::count(scratch.as<char>(), scratch.as<char>() + size, depth), size);
}

TEST(Scratch, NestedBlocksDoNotOverlapAsTheStackGrows) {
  for (const size_t size : {0, 10, 10, 5000, 1}) use_nested_scratch(5, size);
}

TEST(Scratch, StillWorksAfterAFailedRequest) {
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "cannot allocate", [] { Scratch{SIZE_MAX}; }));
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "1.0 PiB", [] { Scratch{kSmallIn32Bits}; }));
  use_nested_scratch(2, 100);
}

#ifndef __EMSCRIPTEN__
TEST(Scratch, GoesWithItsThread) {
  constexpr size_t kSize = 4 << 20;
  constexpr int kThreads = 40;
  const uint64_t before = peak_memory();
  for (int i = 0; i < kThreads; ++i) std::thread(use_nested_scratch, 0, kSize).join();
  EXPECT_GT(before, 0);
#if !defined(AZL_ADDRESS_SANITIZER)
  EXPECT_LT(peak_memory() - before, kThreads * kSize / 2);
#endif
}
#endif

}  // namespace
}  // namespace azl
