// Fast Fourier transforms of any length, on batches of complex signals.
#pragma once

#include <cstdint>
#include <vector>

namespace azl::kernels {

// Complex numbers with their parts apart. Swapping the parts turns a transform into its inverse.
template <class T>
struct SplitComplex {
  T* real;
  T* imaginary;

  SplitComplex swapped() const { return {imaginary, real}; }
};

// One pass of Stockham's algorithm. For p below `groups`, j below `radix` and q below `span`:
//
//   y[(radix p + j) span + q] = the sum over k of x[(p + groups k) span + q] w^(j (p + groups k)),
//
// where w^i is roots[i * root_step], and w is a root of unity of order radix * groups.
template <class T>
struct FftPass {
  SplitComplex<const T> x;
  SplitComplex<T> y;
  SplitComplex<const T> roots;
  int64_t root_step;
  int64_t radix;
  int64_t groups;
  int64_t span;
};

struct FftKernels {
  void (*pass_float32)(const FftPass<float>& pass);
  void (*pass_float64)(const FftPass<double>& pass);
};

// A plan for one length. Signals are interleaved: sample t of signal s is at t * batch + s.
template <class T>
class Fft {
 public:
  explicit Fft(int64_t length);

  // How many samples of each signal the buffers must have room for.
  int64_t capacity() const { return size_; }

  // The forward transform of `data`. Overwrites both buffers, and returns the one with the result.
  SplitComplex<T> transform(SplitComplex<T> data, SplitComplex<T> spare, int64_t batch) const;

 private:
  void prepare_chirp();

  // A transform of `size_` samples, which leaves its result in `data`, perhaps by a swap.
  void run_passes(SplitComplex<T>& data, SplitComplex<T>& spare, int64_t batch) const;

  int64_t length_;
  int64_t size_;  // Larger than the length where that has a large prime factor.
  std::vector<int64_t> radices_;

  // Each holds its real parts, then its imaginary ones.
  std::vector<T> roots_;
  std::vector<T> chirp_;
  std::vector<T> chirp_spectrum_;
};

}  // namespace azl::kernels
