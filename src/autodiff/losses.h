// The losses that a trainer can put after a model.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace azl::autodiff {

// The numbers are those of the C interface's azl_loss.
enum class Loss : uint8_t {
  kCrossEntropy,
  kSquaredError,
  kAbsoluteError,
  kBinaryCrossEntropy,
  kOutput
};

// A label that counts neither in the cross-entropy's sum nor in its divisor, as in PyTorch.
constexpr int64_t kIgnoredLabel = -100;

// The given axis, not negative. Without one it is the last of [batch, tokens, classes], and
// otherwise the one after the batch.
int class_axis_of(int rank, std::optional<int64_t> given);

// Integer labels lack the axis of classes. Any other target is like the prediction.
Shape target_shape(Value prediction, DType target, std::optional<int64_t> class_axis);

// The mean loss, with rank 0, in float32 or float64. `target` has the shape above, and is null for
// kOutput. A prediction that ends in the softmax or the sigmoid which its loss would apply is taken
// from before that.
Value mean_loss(Loss loss, Value prediction, Value target, std::optional<int64_t> class_axis);

}  // namespace azl::autodiff
