// The fastest that this machine's processor computes and moves data, found by measuring it.
#pragma once

#include <cstdint>
#include <vector>

namespace azl::tools {

// Rates are for each second.
struct MachineLimits {
  struct Bandwidth {
    int64_t working_set;  // In bytes.
    double bytes;
  };

  double float_operations = 0;
  double integer_operations = 0;      // On 8-bit integers.
  std::vector<Bandwidth> bandwidths;  // From the caches outwards; none is faster than the last.

  // For data that has to share the caches with this many bytes.
  double bandwidth(int64_t working_set) const;
};

// Takes a few tenths of a second. The operations are those of Azolla's own matrix products.
MachineLimits measure_limits(int threads);

}  // namespace azl::tools
