// Without a seed, each value is a hash of a key and its own position, so that threads share no
// state. With one, the values come from the generator of ONNX's reference implementation, so that a
// seeded Dropout drops the same elements there and here on its first run.
#include "ops/random.h"

#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <random>

#include "cpu/kernel_table.h"
#include "cpu/loops.h"

namespace azl::cpu {
namespace {

// Number `counter` of the SplitMix64 sequence that starts from `key`.
uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

template <class T>
void fill_uniform(T* y, int64_t begin, int64_t end, uint64_t key) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  constexpr T kUnit = T{1} / static_cast<T>(uint64_t{1} << kDigits);
  for (int64_t i = begin; i < end; ++i) {
    y[i] = static_cast<T>(static_cast<int64_t>(random_bits(key, i) >> (64 - kDigits))) * kUnit;
  }
}

// A Mersenne Twister, with 53 bits from each pair of its outputs.
template <class T>
void fill_seeded(T* y, int64_t count, uint64_t seed, uint64_t run) {
  std::mt19937 engine(static_cast<uint32_t>(run == 0 ? seed : random_bits(seed, run)));
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t high = engine() >> 5;
    const uint64_t bits = (high << 26) | (engine() >> 6);
    y[i] =
        std::min(static_cast<T>(static_cast<double>(bits) * 0x1p-53), std::nextafter(T{1}, T{0}));
  }
}

class RandomKernel final : public Kernel {
 public:
  explicit RandomKernel(std::optional<uint64_t> seed) : seed_(seed) {}

  void run(const KernelCall& call) const override {
    const uint64_t run = runs_++;
    const TensorView& y = call.output();
    if (seed_) {
      if (y.dtype == DType::kFloat64) return fill_seeded(y.as<double>(), y.count, *seed_, run);
      return fill_seeded(y.as<float>(), y.count, *seed_, run);
    }
    const uint64_t key = random_bits(entropy(), run);
    call.threads().for_ranges(y.count, grain_for_cost(2), [&](int64_t begin, int64_t end) {
      if (y.dtype == DType::kFloat64) return fill_uniform(y.as<double>(), begin, end, key);
      fill_uniform(y.as<float>(), begin, end, key);
    });
  }

 private:
  // Taken for each run, so that processes forked from one parent draw different values.
  uint64_t entropy() const {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    return hash_combine(random_bits(reinterpret_cast<uintptr_t>(this), 0), now);
  }

  std::optional<uint64_t> seed_;
  mutable std::atomic<uint64_t> runs_ = 0;
};

KernelPointer make_random(KernelSetup& setup) {
  return std::make_unique<RandomKernel>(setup.op<Random>().seed);
}

void pick_classes(std::span<const double> logits, std::span<const double> draws, int64_t* y) {
  if (logits.empty()) fail("there are no classes to draw from");
  const double highest = *std::max_element(logits.begin(), logits.end());
  std::vector<double> bounds;
  bounds.reserve(logits.size());
  double total = 0;
  for (const double logit : logits) {
    total += std::exp(logit - highest);
    bounds.push_back(total);
  }
  if (!(total >= 1)) fail("the log-probabilities hold NaN or infinity, or are all -infinity");
  for (const double draw : draws) {
    *y++ = std::upper_bound(bounds.begin(), bounds.end() - 1, draw * total) - bounds.begin();
  }
}

KernelPointer make_pick_class(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    const TensorView& y = call.output();
    const size_t classes = call.input(0).dim(1);
    const size_t samples = y.dim(1);
    const int64_t grain = grain_for_cost(16 * (call.input(0).dim(1) + y.dim(1)));
    call.threads().for_ranges(y.dim(0), grain, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        pick_classes({call.input(0).as<double>() + row * classes, classes},
                     {call.input(1).as<double>() + row * samples, samples},
                     y.as<int64_t>() + row * samples);
      }
    });
  });
}

}  // namespace

void add_random_kernels(KernelTable& table) {
  table.push_back({kOpId<Random>, make_random});
  table.push_back({kOpId<PickClass>, make_pick_class});
}

}  // namespace azl::cpu
