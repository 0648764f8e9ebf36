#include "jit/host.h"

#include "kernels/elementwise.h"
#include "tensor/convert.h"

namespace azl::jit {
namespace {

using kernels::ArrayOperand;

void apply_row(int64_t function, int64_t dtype, const void* first, int64_t second_dtype,
               const void* second, int64_t second_is_uniform, void* result, int64_t count) {
  const auto type = static_cast<DType>(dtype);
  const kernels::ArrayKernel kernel =
      second_dtype == dtype
          ? kernels::find_array_kernel(static_cast<ScalarFunction>(function), type)
          : kernels::find_power_kernel(type, static_cast<DType>(second_dtype));
  const ArrayOperand left = {first, ArrayOperand::kVarying};
  const ArrayOperand right = {
      second, second_is_uniform != 0 ? ArrayOperand::kUniform : ArrayOperand::kVarying};
  kernel.function({{left, right, left}, result, count, 0, 0});
}

void convert_array(int64_t from, const void* source, int64_t to, void* target, int64_t count,
                   int64_t saturate, int64_t rounding) {
  convert(static_cast<DType>(from), source, static_cast<DType>(to), target, count,
          {saturate != 0, static_cast<ConvertOptions::Rounding>(rounding)});
}

}  // namespace

template <class Work>
int64_t Invocation::guarded(int64_t* frame, const Work& work) {
  Invocation& self = *from_slot<Invocation>(frame[kInvocationSlot]);
  try {
    work(self);
    return kDone;
  } catch (...) {
    self.failure_ = std::current_exception();
    return kHostFailed;
  }
}

const Host Invocation::kHost = {
    .apply = apply_row,
    .convert = convert_array,
    .run_in_parallel =
        [](int64_t* frame, NestFunction nest, int64_t count, int64_t grain) {
          const auto work = [&](int64_t begin, int64_t end) { nest(frame, begin, end); };
          return guarded(frame,
                         [&](Invocation& self) { self.threads_->for_ranges(count, grain, work); });
        },
    .multiply =
        [](int64_t* frame, int64_t product) {
          return guarded(frame, [&](Invocation& self) { self.multiply(product); });
        },
    .run_tiles =
        [](int64_t* frame, int64_t nest) {
          return guarded(frame, [&](Invocation& self) { self.run_tiles(nest); });
        },
};

Invocation::Invocation(int64_t* frame, const Threads& threads) : frame_(frame), threads_(&threads) {
  frame[kHostSlot] = to_slot(&kHost);
  frame[kInvocationSlot] = to_slot(this);
}

int64_t Invocation::run(Entry entry) {
  const int64_t status = entry(frame_);
  if (status == kHostFailed) std::rethrow_exception(failure_);
  return status;
}

}  // namespace azl::jit
