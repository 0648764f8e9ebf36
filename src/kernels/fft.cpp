// A length with small prime factors takes one pass for each. Any other is turned into a convolution
// with a chirp (Bluestein's algorithm), which is done with transforms of a power of two.
#include "kernels/fft.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

constexpr int64_t kLargestRadix = 61;

// Divides them out of `length`, which ends as 1 unless it has a larger prime factor. With the odd
// ones first, the middle bin is made of sums and differences alone, so it is real for a real
// signal.
std::vector<int64_t> radices_of(int64_t& length) {
  std::vector<int64_t> radices;
  const auto take = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  for (int64_t radix = 3; radix <= kLargestRadix; radix += 2) take(radix);
  take(4);
  take(2);
  return radices;
}

template <class T>
SplitComplex<T> halves(T* parts, size_t size) {
  return {parts, parts + size / 2};
}

// Sets element i of `parts` to exp(-2 pi i numerator / denominator).
template <class T>
void set_root(std::vector<T>& parts, int64_t i, int64_t numerator, int64_t denominator) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator);
  parts[i] = static_cast<T>(std::cos(angle));
  parts[parts.size() / 2 + i] = static_cast<T>(std::sin(angle));
}

// Multiplies sample t of every signal by factor t.
template <class T>
void multiply(SplitComplex<T> data, const std::vector<T>& factors, int64_t batch) {
  const int64_t count = std::ssize(factors) / 2;
  for (int64_t t = 0; t < count; ++t) {
    const T real = factors[t];
    const T imaginary = factors[count + t];
    for (int64_t i = t * batch; i < (t + 1) * batch; ++i) {
      const T product = data.real[i] * real - data.imaginary[i] * imaginary;
      data.imaginary[i] = data.real[i] * imaginary + data.imaginary[i] * real;
      data.real[i] = product;
    }
  }
}

}  // namespace

template <class T>
Fft<T>::Fft(int64_t length) : length_(length), size_(length) {
  int64_t rest = length;
  radices_ = radices_of(rest);
  if (rest != 1) {
    size_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    rest = size_;
    radices_ = radices_of(rest);
  }
  roots_.resize(2 * size_);
  for (int64_t i = 0; i < size_; ++i) set_root(roots_, i, i, size_);
  if (size_ != length_) prepare_chirp();
}

template <class T>
void Fft<T>::prepare_chirp() {
  chirp_.resize(2 * length_);
  std::vector<T> filter(2 * size_);
  std::vector<T> other(2 * size_);
  for (int64_t t = 0, square = 0; t < length_; square = (square + 2 * t + 1) % (2 * length_), ++t) {
    set_root(chirp_, t, square, 2 * length_);
    for (const int64_t at : {t, (size_ - t) % size_}) {
      filter[at] = chirp_[t] / static_cast<T>(size_);
      filter[size_ + at] = -chirp_[length_ + t] / static_cast<T>(size_);
    }
  }
  SplitComplex<T> data = halves(filter.data(), filter.size());
  SplitComplex<T> spare = halves(other.data(), other.size());
  run_passes(data, spare, 1);
  chirp_spectrum_.assign(data.real, data.real + 2 * size_);
}

template <class T>
void Fft<T>::run_passes(SplitComplex<T>& data, SplitComplex<T>& spare, int64_t batch) const {
  int64_t done = 1;
  for (const int64_t radix : radices_) {
    const FftPass<T> pass = {.x = {data.real, data.imaginary},
                             .y = spare,
                             .roots = halves(roots_.data(), roots_.size()),
                             .root_step = done,
                             .radix = radix,
                             .groups = size_ / done / radix,
                             .span = done * batch};
    if constexpr (std::is_same_v<T, float>) {
      active<FftKernels>().pass_float32(pass);
    } else {
      active<FftKernels>().pass_float64(pass);
    }
    std::swap(data, spare);
    done *= radix;
  }
}

template <class T>
SplitComplex<T> Fft<T>::transform(SplitComplex<T> data, SplitComplex<T> spare,
                                  int64_t batch) const {
  if (size_ == length_) {
    run_passes(data, spare, batch);
    return data;
  }
  multiply(data, chirp_, batch);
  std::fill(data.real + length_ * batch, data.real + size_ * batch, 0);
  std::fill(data.imaginary + length_ * batch, data.imaginary + size_ * batch, 0);
  run_passes(data, spare, batch);
  multiply(data, chirp_spectrum_, batch);
  data = data.swapped();
  run_passes(data, spare, batch);
  multiply(data.swapped(), chirp_, batch);
  return data.swapped();
}

template class Fft<float>;
template class Fft<double>;

}  // namespace azl::kernels
