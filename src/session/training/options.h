// What to train in a model, and how.
#pragma once

#include <string>
#include <vector>

#include "autodiff/losses.h"
#include "autodiff/optimizer.h"
#include "formats/onnx_model.h"
#include "import/training_mode.h"

namespace azl::training {

// How gradients become updates. A trainer's can be changed, and a checkpoint holds them.
struct UpdateSettings {
  autodiff::Optimizer optimizer;
  autodiff::Schedule schedule;
  int64_t accumulation = 1;      // Batches to an update.
  double max_gradient_norm = 0;  // 0 means no clipping.

  // Throws kInvalidArgument for a number out of its range.
  void check() const;
};

struct LoraOptions {
  std::vector<std::string> targets;  // Patterns of weights, or of the nodes that use them.
  int64_t rank = 8;
  double alpha = 8;
};

// Patterns are those of session/training/patterns.h.
struct TrainingOptions {
  std::vector<std::string> trainable;  // None means every weight, or with LoRA no weight.
  std::vector<std::string> frozen;     // Taken out of the above.
  LoraOptions lora;

  // Values for initializers, or for inputs, which become initializers.
  std::vector<onnx::Initializer> values;

  autodiff::Loss loss = autodiff::Loss::kCrossEntropy;
  std::string loss_operand;  // The name of any value; empty means the first output.
  std::optional<int64_t> class_axis;

  // What a step gives beside its loss: names of any values, or patterns of outputs.
  std::vector<std::string> outputs;

  import::LayerMode dropout = import::LayerMode::kAutomatic;
  import::LayerMode batch_norm = import::LayerMode::kAutomatic;

  UpdateSettings updates;
  uint64_t seed = 0;
};

}  // namespace azl::training
