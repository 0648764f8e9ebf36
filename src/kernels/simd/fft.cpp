// Lanes run along the span, where the twiddle factor is the same, so nothing is ever shuffled.
// Radices 2 and 4 have their own butterflies, and the odd ones share one.
#include "kernels/fft.h"

#include "kernels/simd/memory.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

template <class T>
struct Complexes {
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kSize = hn::MaxLanes(Tag());

  hn::Vec<Tag> real;
  hn::Vec<Tag> imaginary;

  static HWY_INLINE Complexes root(const FftPass<T>& pass, int64_t power) {
    const int64_t i = power * pass.root_step;
    return {hn::Set(Tag(), pass.roots.real[i]), hn::Set(Tag(), pass.roots.imaginary[i])};
  }

  // These two touch `count` numbers, or a whole vector if there are more.
  static HWY_INLINE Complexes read(SplitComplex<const T> x, int64_t i, int64_t count) {
    if (count >= kSize) return {hn::LoadU(Tag(), x.real + i), hn::LoadU(Tag(), x.imaginary + i)};
    return {load_partial(Tag(), x.real + i, count), load_partial(Tag(), x.imaginary + i, count)};
  }

  HWY_INLINE void write(SplitComplex<T> y, int64_t i, int64_t count) const {
    if (count >= kSize) {
      hn::StoreU(real, Tag(), y.real + i);
      hn::StoreU(imaginary, Tag(), y.imaginary + i);
    } else {
      store_partial(real, Tag(), y.real + i, count);
      store_partial(imaginary, Tag(), y.imaginary + i, count);
    }
  }

  HWY_INLINE Complexes operator+(const Complexes& other) const {
    return {hn::Add(real, other.real), hn::Add(imaginary, other.imaginary)};
  }

  HWY_INLINE Complexes operator-(const Complexes& other) const {
    return {hn::Sub(real, other.real), hn::Sub(imaginary, other.imaginary)};
  }

  HWY_INLINE Complexes operator*(const Complexes& other) const {
    return {hn::NegMulAdd(imaginary, other.imaginary, hn::Mul(real, other.real)),
            hn::MulAdd(imaginary, other.real, hn::Mul(real, other.imaginary))};
  }

  HWY_INLINE Complexes plus_scaled(const Complexes& other, hn::Vec<Tag> factor) const {
    return {hn::MulAdd(other.real, factor, real), hn::MulAdd(other.imaginary, factor, imaginary)};
  }

  HWY_INLINE Complexes times_minus_i() const { return {imaginary, hn::Neg(real)}; }
};

template <class T>
void radix_four(const FftPass<T> pass) {
  using Numbers = Complexes<T>;
  const int64_t quarter = pass.groups * pass.span;
  for (int64_t p = 0; p < pass.groups; ++p) {
    const Numbers first = Numbers::root(pass, p);
    const Numbers second = Numbers::root(pass, 2 * p);
    const Numbers third = Numbers::root(pass, 3 * p);
    for (int64_t q = 0; q < pass.span; q += Numbers::kSize) {
      const int64_t count = pass.span - q;
      const int64_t from = p * pass.span + q;
      const int64_t to = 4 * p * pass.span + q;
      const Numbers a = Numbers::read(pass.x, from, count);
      const Numbers b = Numbers::read(pass.x, from + quarter, count);
      const Numbers c = Numbers::read(pass.x, from + 2 * quarter, count);
      const Numbers d = Numbers::read(pass.x, from + 3 * quarter, count);
      const Numbers turned = (b - d).times_minus_i();
      ((a + c) + (b + d)).write(pass.y, to, count);
      (((a - c) + turned) * first).write(pass.y, to + pass.span, count);
      (((a + c) - (b + d)) * second).write(pass.y, to + 2 * pass.span, count);
      (((a - c) - turned) * third).write(pass.y, to + 3 * pass.span, count);
    }
  }
}

template <class T>
void radix_two(const FftPass<T> pass) {
  using Numbers = Complexes<T>;
  for (int64_t p = 0; p < pass.groups; ++p) {
    for (int64_t q = 0; q < pass.span; q += Numbers::kSize) {
      const int64_t count = pass.span - q;
      const Numbers a = Numbers::read(pass.x, p * pass.span + q, count);
      const Numbers b = Numbers::read(pass.x, (p + pass.groups) * pass.span + q, count);
      (a + b).write(pass.y, 2 * p * pass.span + q, count);
      ((a - b) * Numbers::root(pass, p)).write(pass.y, (2 * p + 1) * pass.span + q, count);
    }
  }
}

// Inputs k and radix - k meet conjugate roots, and so do outputs j and radix - j. Each pair of
// outputs therefore takes one sum of cosine terms and one of sine terms.
template <class T>
void odd_radix(const FftPass<T> pass) {
  using Numbers = Complexes<T>;
  const auto zero = hn::Zero(typename Numbers::Tag());
  const int64_t part = pass.groups * pass.span;
  for (int64_t p = 0; p < pass.groups; ++p) {
    for (int64_t q = 0; q < pass.span; q += Numbers::kSize) {
      const int64_t count = pass.span - q;
      const int64_t from = p * pass.span + q;
      const int64_t to = pass.radix * p * pass.span + q;
      for (int64_t j = 0; 2 * j < pass.radix; ++j) {
        Numbers cosines = Numbers::read(pass.x, from, count);
        Numbers sines = {zero, zero};
        for (int64_t k = 1, power = j; 2 * k < pass.radix; ++k) {
          const Numbers a = Numbers::read(pass.x, from + k * part, count);
          const Numbers b = Numbers::read(pass.x, from + (pass.radix - k) * part, count);
          const Numbers root = Numbers::root(pass, power * pass.groups);
          cosines = cosines.plus_scaled(a + b, root.real);
          sines = sines.plus_scaled(a - b, root.imaginary);
          power += power + j < pass.radix ? j : j - pass.radix;
        }
        const int64_t mirror = pass.radix - j;
        const Numbers turned = sines.times_minus_i();
        ((cosines - turned) * Numbers::root(pass, j * p)).write(pass.y, to + j * pass.span, count);
        if (j == 0) continue;
        ((cosines + turned) * Numbers::root(pass, mirror * p))
            .write(pass.y, to + mirror * pass.span, count);
      }
    }
  }
}

template <class T>
void run_pass(const FftPass<T>& pass) {
  if (pass.radix == 4) return radix_four(pass);
  if (pass.radix == 2) return radix_two(pass);
  odd_radix(pass);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(FftKernels, {.pass_float32 = run_pass<float>, .pass_float64 = run_pass<double>})
