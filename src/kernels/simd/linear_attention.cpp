// The columns of the state do not interact, so a strip of them goes through the whole step while it
// is in the first-level cache. Its vectors are independent sums, which hides their latency.
#include "kernels/linear_attention.h"

#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int kStripVectors = 4;

template <int kVectors>
HWY_INLINE void step_strip(const LinearAttentionStep& s, int64_t column, int64_t count) {
  using Row = Tile<1, kVectors>;
  const auto for_rows = [&](const auto& body) HWY_ATTR {
    for (int64_t i = 0; i < s.key_size; ++i) {
      float* address = s.state + i * s.value_size + column;
      Row row;
      row.load(address, 0, count);
      body(i, row, address);
    }
  };
  // The sum of the state's rows, each times weight(i).
  const auto weighted = [&](const auto& weight) HWY_ATTR {
    Row total;
    total.clear();
    for_rows([&](int64_t i, const Row& row, float* /*address*/) HWY_ATTR {
      const Floats factor = splat(weight(i));
      AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
        total.sums[0][v] = hn::MulAdd(factor, row.sums[0][v], total.sums[0][v]);
      }
    });
    return total;
  };
  const auto decay = [&](int64_t i) { return s.decay != nullptr ? s.decay[i] : 1.0F; };

  Row update;
  update.load(s.v + column, 0, count);
  if (s.rate != nullptr) {
    const Row recalled = weighted([&](int64_t i) { return s.k[i] * decay(i); });
    AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
      update.sums[0][v] = hn::Mul(splat(*s.rate), hn::Sub(update.sums[0][v], recalled.sums[0][v]));
    }
  }
  for_rows([&](int64_t i, Row& row, float* address) HWY_ATTR {
    AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats kept = hn::Mul(row.sums[0][v], splat(decay(i)));
      row.sums[0][v] = hn::MulAdd(splat(s.k[i]), update.sums[0][v], kept);
    }
    row.store(address, 0, count);
  });
  for (int64_t reader = 0; reader < s.readers; ++reader) {
    const float* q = s.q + reader * s.key_size;
    weighted([=](int64_t i) { return q[i]; }).store(s.y + reader * s.value_size + column, 0, count);
  }
}

void step(const LinearAttentionStep& s) {
  constexpr int64_t kStrip = kStripVectors * kLanes;
  int64_t column = 0;
  for (; column + kStrip <= s.value_size; column += kStrip) {
    step_strip<kStripVectors>(s, column, kStrip);
  }
  for (; column < s.value_size; column += kLanes) {
    step_strip<1>(s, column, std::min<int64_t>(kLanes, s.value_size - column));
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(LinearAttentionKernels, {.step = step})
