// How a trainer has the operators imported that behave differently while a model learns.
#pragma once

#include <unordered_map>

#include "import/node_context.h"

namespace azl::import {

// The numbers are those of the C interface's azl_layer_mode.
enum class LayerMode : uint8_t {
  kAutomatic,  // Dropout trains, and so does a BatchNormalization whose scale or bias does.
  kTraining,
  kInference,
  kAsWritten,
};

// It serves the main graph and the functions that this calls. Subgraphs run as they are written.
class TrainingMode {
 public:
  // `key` is a uint32[2] input, on which all random values depend.
  TrainingMode(Value key, LayerMode dropout, LayerMode batch_norm)
      : key_(key), dropout_(dropout), batch_norm_(batch_norm) {}

  // Null unless a trainer is importing the node's graph.
  static TrainingMode* of(const NodeContext& node);

  // Whether such a node trains, given whether the model says that it does.
  bool trains_dropout(bool written) const;
  bool trains_batch_norm(bool written, bool by_default) const;

  // Float32 values in [0, 1), unrelated to those of any other call.
  Value draw(const Shape& shape);

  // Says that a graph input holds a running mean or variance.
  void add_statistic(Value input) { statistics_[input] = input; }

  // If `operand` is such an input, moves it towards `observed`, keeping the share `momentum`.
  void update_statistic(Value operand, Value observed, double momentum);

  // Its value after all updates.
  Value updated_statistic(Value input) const { return statistics_.at(input); }

 private:
  Value key_;
  LayerMode dropout_;
  LayerMode batch_norm_;
  uint32_t draws_ = 0;
  std::unordered_map<Value, Value, ValueHash> statistics_;
};

}  // namespace azl::import
