// Highway's interleaved loads and stores, a vector of records at a time.
#include "kernels/interleave.h"

#include "kernels/simd/target.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// Wider vectors need more shuffles than they save, and leave longer tails.
template <class T>
using TagOf = hn::CappedTag<T, 32 / sizeof(T)>;

template <class T, int kWays>
struct ToPlanes {
  static HWY_INLINE void one(const T* records, T* planes, int64_t stride, int64_t at) {
    for (int way = 0; way < kWays; ++way) {
      hwy::CopyBytes<sizeof(T)>(records + at * kWays + way, planes + way * stride + at);
    }
  }

  static HWY_INLINE void vector(const T* records, T* planes, int64_t stride, int64_t at) {
    const TagOf<T> tag;
    hn::Vec<TagOf<T>> parts[kWays];
    const T* from = records + at * kWays;
    if constexpr (kWays == 2) hn::LoadInterleaved2(tag, from, parts[0], parts[1]);
    if constexpr (kWays == 3) hn::LoadInterleaved3(tag, from, parts[0], parts[1], parts[2]);
    if constexpr (kWays == 4) {
      hn::LoadInterleaved4(tag, from, parts[0], parts[1], parts[2], parts[3]);
    }
#pragma GCC unroll 4
    for (int way = 0; way < kWays; ++way) hn::StoreU(parts[way], tag, planes + way * stride + at);
  }
};

template <class T, int kWays>
struct ToRecords {
  static HWY_INLINE void one(const T* planes, T* records, int64_t stride, int64_t at) {
    for (int way = 0; way < kWays; ++way) {
      hwy::CopyBytes<sizeof(T)>(planes + way * stride + at, records + at * kWays + way);
    }
  }

  static HWY_INLINE void vector(const T* planes, T* records, int64_t stride, int64_t at) {
    const TagOf<T> tag;
    const auto part = [&](int way) HWY_ATTR { return hn::LoadU(tag, planes + way * stride + at); };
    T* to = records + at * kWays;
    if constexpr (kWays == 2) hn::StoreInterleaved2(part(0), part(1), tag, to);
    if constexpr (kWays == 3) hn::StoreInterleaved3(part(0), part(1), part(2), tag, to);
    if constexpr (kWays == 4) hn::StoreInterleaved4(part(0), part(1), part(2), part(3), tag, to);
  }
};

// The last vector overlaps the one before it.
template <class Mover, class T>
void move_all(const Interleaving& job, const T* source, T* target) {
  constexpr int64_t kStep = hn::MaxLanes(TagOf<T>());
  const int64_t stride = job.plane_stride / int64_t{sizeof(T)};
  const int64_t count = job.count;
  if (count < kStep) {
    for (int64_t at = 0; at < count; ++at) Mover::one(source, target, stride, at);
    return;
  }
  for (int64_t at = 0; at < count; at += kStep) {
    Mover::vector(source, target, stride, HWY_MIN(at, count - kStep));
  }
}

template <template <class, int> class Mover, class T>
void move_elements(const Interleaving& job, const void* source, void* target) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  if (job.ways == 2) return move_all<Mover<T, 2>>(job, from, to);
  if (job.ways == 3) return move_all<Mover<T, 3>>(job, from, to);
  move_all<Mover<T, 4>>(job, from, to);
}

template <template <class, int> class Mover>
void move(const Interleaving& job, const void* source, void* target) {
  if (job.width == 1) return move_elements<Mover, uint8_t>(job, source, target);
  if (job.width == 2) return move_elements<Mover, uint16_t>(job, source, target);
  move_elements<Mover, uint32_t>(job, source, target);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(InterleaveKernels, {.to_planes = move<ToPlanes>, .to_records = move<ToRecords>})
