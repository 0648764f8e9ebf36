// Frames are transformed a batch at a time, one to each lane of a vector.
#include <memory>

#include "cpu/copy.h"
#include "cpu/kernel_table.h"
#include "cpu/latest.h"
#include "cpu/loops.h"
#include "kernels/fft.h"
#include "ops/fourier.h"

namespace azl::cpu {
namespace {

using kernels::Fft;
using kernels::SplitComplex;

template <class T>
class FourierKernel final : public Kernel {
 public:
  explicit FourierKernel(const Fourier& op) : inverse_(op.inverse), one_sided_(op.one_sided) {}

  void run(const KernelCall& call) const override {
    const Threads& threads = call.threads();
    const auto fft = plans_.get(call.parameter(0), [&] { return Fft<T>(call.parameter(0)); });
    const DenseInput x(call.input(0), kDTypeOf<T>, threads);
    const DenseOutput y(call.output(), kDTypeOf<T>);
    std::vector<T> window(call.parameter(2), 1);
    if (call.has_input(1)) {
      std::copy_n(DenseInput(call.input(1), kDTypeOf<T>, threads).as<T>(), window.size(),
                  window.data());
    }
    const int64_t frames = product(call.output().dims.first(call.output().rank() - 2));
    const int64_t batch = std::min(frames, fft->capacity() <= 4096 ? kBatch : 1);
    const int64_t size = batch * fft->capacity();
    threads.for_ranges(frames, batch * grain_for_cost(4 * size), [&](int64_t begin, int64_t end) {
      const Scratch scratch(4 * size * sizeof(T));
      const SplitComplex<T> data = {scratch.as<T>(), scratch.as<T>() + size};
      const SplitComplex<T> spare = {data.real + 2 * size, data.real + 3 * size};
      for (int64_t first = begin; first < end; first += batch) {
        const int64_t count = std::min(batch, end - first);
        read_frames(call, x.as<T>(), window, first, count, data);
        const SplitComplex<T> result = inverse_
                                           ? fft->transform(data.swapped(), spare, count).swapped()
                                           : fft->transform(data, spare, count);
        write_frames(call, result, first, count, y.as<T>());
      }
    });
    y.commit();
  }

 private:
  static constexpr int64_t kBatch = 16;

  void read_frames(const KernelCall& call, const T* x, std::span<const T> window, int64_t first,
                   int64_t count, SplitComplex<T> data) const {
    const int64_t parts = call.input(0).dim(-1);
    const int64_t frames = call.output().dim(-3);
    const int64_t length = call.parameter(0);
    const T* sources[kBatch];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t signal = (first + i) / frames;
      sources[i] =
          x + (signal * call.input(0).dim(-2) + (first + i) % frames * call.parameter(1)) * parts;
    }
    const auto read_part = [&](int64_t part, T* target) {
      for (int64_t t = 0; t < std::ssize(window); ++t) {
        const T weight = window[t];
        for (int64_t i = 0; i < count; ++i) *target++ = sources[i][t * parts + part] * weight;
      }
    };
    read_part(0, data.real);
    if (parts == 2) {
      read_part(1, data.imaginary);
    } else {
      std::fill_n(data.imaginary, window.size() * count, 0);
    }
    // The bins that a one-sided spectrum lacks are the conjugates of those that it has.
    for (int64_t t = std::ssize(window); t < length; ++t) {
      for (int64_t i = 0; i < count; ++i) {
        data.real[t * count + i] = data.real[(length - t) * count + i];
        data.imaginary[t * count + i] = -data.imaginary[(length - t) * count + i];
      }
    }
  }

  void write_frames(const KernelCall& call, SplitComplex<T> result, int64_t first, int64_t count,
                    T* y) const {
    const int64_t bins = call.output().dim(-2);
    const bool is_real = inverse_ && one_sided_;
    const T scale = inverse_ ? 1 / static_cast<T>(call.parameter(0)) : 1;
    y += first * bins * call.output().dim(-1);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t at = i; at < bins * count; at += count) {
        *y++ = result.real[at] * scale;
        if (!is_real) *y++ = result.imaginary[at] * scale;
      }
    }
  }

  bool inverse_;
  bool one_sided_;
  Latest<int64_t, Fft<T>> plans_;
};

// A window leaves most bins of a steady signal below float32's rounding error, where they often
// cancel to exactly 0. Vocoders take a bin's phase as atan(imaginary / real), which would be NaN.
KernelPointer make_fourier(KernelSetup& setup) {
  const bool has_window = static_cast<bool>(setup.node().input(1));
  if (has_window || setup.node().input(0).dtype() == DType::kFloat64) {
    return std::make_unique<FourierKernel<double>>(setup.op<Fourier>());
  }
  return std::make_unique<FourierKernel<float>>(setup.op<Fourier>());
}

}  // namespace

void add_signal_kernels(KernelTable& table) {
  table.push_back({kOpId<Fourier>, make_fourier});
}

}  // namespace azl::cpu
