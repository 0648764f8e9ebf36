// Transpositions where one side is very short, such as between pixels and colour planes.
#pragma once

#include <cstdint>

namespace azl::kernels {

constexpr int64_t kMostInterleavedWays = 4;

// `count` records of `ways` elements, one after another, and `ways` planes of `count` elements.
struct Interleaving {
  int64_t width;  // Of an element: 1, 2 or 4 bytes.
  int64_t ways;   // From 2 to kMostInterleavedWays.
  int64_t count;
  int64_t plane_stride;  // In bytes.
};

// The pointers are aligned to an element.
struct InterleaveKernels {
  void (*to_planes)(const Interleaving& job, const void* records, void* planes);
  void (*to_records)(const Interleaving& job, const void* planes, void* records);
};

}  // namespace azl::kernels
