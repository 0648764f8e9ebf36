// Each update is one pass over its arrays, which is all that the memory's speed allows.
#include "kernels/training.h"

#include <limits>

#include "kernels/simd/memory.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

static_assert(kUpdateGranule % kLanes == 0);

template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <class T>
constexpr int64_t kStep = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
HWY_INLINE Vector<T> repeated(double value) {
  return hn::Set(hn::ScalableTag<T>(), static_cast<T>(value));
}

template <class T>
HWY_INLINE Vector<T> read(const void* array, int64_t at) {
  return hn::LoadU(hn::ScalableTag<T>(), static_cast<const T*>(array) + at);
}

template <class T>
HWY_INLINE void write(Vector<T> values, void* array, int64_t at) {
  hn::StoreU(values, hn::ScalableTag<T>(), static_cast<T*>(array) + at);
}

template <class T>
HWY_INLINE Vector<T> flushed(Vector<T> values) {
  const auto is_tiny = hn::Lt(hn::Abs(values), repeated<T>(std::numeric_limits<T>::min()));
  return hn::IfThenZeroElse(is_tiny, values);
}

template <class T>
void sgd(const UpdateArrays& given, const SgdUpdate& update) {
  const UpdateArrays arrays = given;  // A copy that no store can alias.
  const bool nesterov = update.nesterov;
  const Vector<T> gradient_scale = repeated<T>(update.gradient_scale);
  const Vector<T> rate = repeated<T>(update.rate);
  const Vector<T> momentum = repeated<T>(update.momentum);
  const Vector<T> weight_decay = repeated<T>(update.weight_decay);
  for (int64_t at = 0; at < arrays.count; at += kStep<T>) {
    const Vector<T> value = read<T>(arrays.values, at);
    const Vector<T> gradient = hn::Mul(read<T>(arrays.gradients, at), gradient_scale);
    Vector<T> direction = hn::MulAdd(value, weight_decay, gradient);
    if (arrays.first_moments != nullptr) {
      const Vector<T> first = hn::MulAdd(read<T>(arrays.first_moments, at), momentum, direction);
      write<T>(flushed<T>(first), arrays.first_moments, at);
      direction = nesterov ? hn::MulAdd(first, momentum, direction) : first;
    }
    write<T>(hn::NegMulAdd(rate, direction, value), arrays.values, at);
  }
}

template <class T>
void adam(const UpdateArrays& given, const AdamUpdate& update) {
  const UpdateArrays arrays = given;
  const Vector<T> gradient_scale = repeated<T>(update.gradient_scale);
  const Vector<T> rate = repeated<T>(update.rate);
  const Vector<T> beta1 = repeated<T>(update.beta1);
  const Vector<T> beta2 = repeated<T>(update.beta2);
  const Vector<T> share1 = repeated<T>(1 - update.beta1);
  const Vector<T> share2 = repeated<T>(1 - update.beta2);
  const Vector<T> epsilon = repeated<T>(update.epsilon);
  const Vector<T> kept = repeated<T>(update.kept);
  for (int64_t at = 0; at < arrays.count; at += kStep<T>) {
    const Vector<T> gradient = hn::Mul(read<T>(arrays.gradients, at), gradient_scale);
    const Vector<T> square = hn::Mul(hn::Mul(gradient, share2), gradient);
    const Vector<T> first =
        hn::MulAdd(read<T>(arrays.first_moments, at), beta1, hn::Mul(gradient, share1));
    const Vector<T> second = hn::MulAdd(read<T>(arrays.second_moments, at), beta2, square);
    write<T>(flushed<T>(first), arrays.first_moments, at);
    write<T>(flushed<T>(second), arrays.second_moments, at);
    const Vector<T> direction = hn::Div(first, hn::Add(hn::Sqrt(second), epsilon));
    const Vector<T> decayed = hn::Mul(read<T>(arrays.values, at), kept);
    write<T>(hn::NegMulAdd(rate, direction, decayed), arrays.values, at);
  }
}

template <class T>
double sum_of_squares(const void* values, int64_t count) {
  Vector<T> sums = repeated<T>(0);
  for (int64_t at = 0; at < count; at += kStep<T>) {
    const Vector<T> value = read<T>(values, at);
    sums = hn::MulAdd(value, value, sums);
  }
  return hn::GetLane(hn::SumOfLanes(hn::ScalableTag<T>(), sums));
}

template <class T>
void add_into(void* sums, const void* values, int64_t count) {
  for (int64_t at = 0; at < count; at += kStep<T>) {
    write<T>(hn::Add(read<T>(sums, at), read<T>(values, at)), sums, at);
  }
}

template <class T>
void scale(void* values, double factor, int64_t count) {
  const Vector<T> factors = repeated<T>(factor);
  for (int64_t at = 0; at < count; at += kStep<T>) {
    write<T>(hn::Mul(read<T>(values, at), factors), values, at);
  }
}

template <class T>
constexpr UpdateKernels kUpdateKernels = {sgd<T>, adam<T>, sum_of_squares<T>, add_into<T>,
                                          scale<T>};

HWY_INLINE Uint32s mix(Uint32s bits) {
  const Uint32Tag tag;
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<kMixShifts[0]>(bits)), hn::Set(tag, kMixFactors[0]));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<kMixShifts[1]>(bits)), hn::Set(tag, kMixFactors[1]));
  return hn::Xor(bits, hn::ShiftRight<kMixShifts[2]>(bits));
}

HWY_INLINE Floats uniform_at(Uint32s positions, uint32_t key) {
  const Uint32s bits = mix(hn::Xor(mix(positions), hn::Set(Uint32Tag(), key)));
  const Int32s top = hn::BitCast(Int32Tag(), hn::ShiftRight<32 - kUniformBits>(bits));
  return hn::Mul(hn::ConvertTo(FloatTag(), top), splat(1.0F / (1 << kUniformBits)));
}

void uniform(float* values, int64_t count, uint32_t first, uint32_t key) {
  const Uint32Tag tag;
  Uint32s positions = hn::Add(hn::Iota(tag, 0), hn::Set(tag, first));
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store(uniform_at(positions, key), values + at);
    positions = hn::Add(positions, hn::Set(tag, kLanes));
  }
  store_partial(uniform_at(positions, key), values + at, count - at);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(TrainingKernels, {.float32 = kUpdateKernels<float>,
                                     .float64 = kUpdateKernels<double>,
                                     .uniform = uniform})
