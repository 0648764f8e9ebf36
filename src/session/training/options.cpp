#include "session/training/options.h"

namespace azl::training {

void UpdateSettings::check() const {
  optimizer.check();
  schedule.check();
  if (accumulation < 1) {
    fail(ErrorCode::kInvalidArgument, "gradients cannot be accumulated over {} batches",
         accumulation);
  }
  if (!(max_gradient_norm >= 0)) {
    fail(ErrorCode::kInvalidArgument, "gradients cannot be clipped to the norm {}",
         max_gradient_norm);
  }
}

}  // namespace azl::training
