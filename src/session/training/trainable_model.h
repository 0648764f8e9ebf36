// A model, with what a trainer changes in it and what it computes from it.
#pragma once

#include <string>
#include <vector>

#include "session/training/lora.h"
#include "session/training/options.h"

namespace azl::training {

// An initializer whose elements the trainer keeps.
struct Weight {
  std::string name;
  DType dtype;  // In the model.
  Ints dims;
};

struct TrainableModel {
  TrainableModel(onnx::Model loaded, const TrainingOptions& options);

  // What the weights are kept in: float64 if one is, and otherwise float32.
  DType kept_dtype() const;

  // A weight's starting value, which the model then lets go of.
  Tensor take_value(const std::string& name);

  // Replaces an initializer. Programs that are already compiled keep the old one.
  void set_value(const std::string& name, const Tensor& value);

  onnx::Model model;
  std::vector<Adapter> adapters;
  onnx::Graph forward;  // The model's graph with the adapters attached.

  std::vector<onnx::ValueInfo> inputs;  // Those that have no initializer.
  std::vector<Weight> trainable;
  std::vector<Weight> statistics;

  autodiff::Loss loss;
  std::string loss_operand;
  std::optional<int64_t> class_axis;
  std::vector<std::string> step_outputs;
  import::LayerMode dropout;
  import::LayerMode batch_norm;

  // Whether each set of input shapes needs programs of its own.
  bool needs_exact_shapes = false;
};

// Throws unless an input, an initializer or a node of the graph gives this value.
void require_value(const onnx::Graph& graph, const std::string& name);

}  // namespace azl::training
