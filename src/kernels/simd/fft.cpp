// Lanes run along the span, where the twiddle factor is the same, so nothing is ever shuffled.
// Radix 4 has its own butterfly; any other is a small matrix product.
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
void any_radix(const FftPass<T> pass) {
  using Numbers = Complexes<T>;
  for (int64_t p = 0; p < pass.groups; ++p) {
    for (int64_t q = 0; q < pass.span; q += Numbers::kSize) {
      const int64_t count = pass.span - q;
      const int64_t from = p * pass.span + q;
      for (int64_t j = 0; j < pass.radix; ++j) {
        Numbers total = Numbers::read(pass.x, from, count);
        for (int64_t k = 1, power = j; k < pass.radix; ++k) {
          const Numbers x = Numbers::read(pass.x, from + k * pass.groups * pass.span, count);
          total = total + x * Numbers::root(pass, power * pass.groups);
          power += power + j < pass.radix ? j : j - pass.radix;
        }
        total = total * Numbers::root(pass, j * p);
        total.write(pass.y, (pass.radix * p + j) * pass.span + q, count);
      }
    }
  }
}

template <class T>
void run_pass(const FftPass<T>& pass) {
  if (pass.radix == 4) return radix_four(pass);
  any_radix(pass);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(FftKernels, {.pass_float32 = run_pass<float>, .pass_float64 = run_pass<double>})
