// Recurrent layers: RNN, GRU and LSTM. The products of the inputs do not depend on the state, so
// they are one ordinary MatMul over all the steps, and the operator is only the recurrence.
#pragma once

#include <limits>
#include <vector>

#include "ir/graph.h"

namespace azl {

struct GateFunction {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  Kind kind = Kind::kSigmoid;
  float alpha = 0;
  float beta = 0;

  bool operator==(const GateFunction&) const = default;
};

// For T steps, a batch of B, D directions, a state of H and G gates in ONNX's order, the operands
// are those below, in float32 or float64. The outputs are every state, [T, D, B, H], the last,
// [D, B, H], and for an LSTM the last cell state. As in ONNX Runtime, the outputs are zero past the
// end of a sequence, and so are the last states of a sequence whose given length is 0.
struct Recurrence {
  static constexpr std::string_view kName = "recurrence";

  enum class Cell : uint8_t { kRnn, kGru, kLstm };
  enum class Direction : uint8_t { kForward, kReverse, kBoth };

  // All from kLengths on may be omitted.
  enum Operand : uint8_t {
    kGateInputs,    // [T, B, D * G * H], with the biases in.
    kWeights,       // [D, H, G * H]
    kLengths,       // int32 [B]
    kInitialState,  // [D, B, H]
    kInitialCell,   // [D, B, H]
    kPeepholes,     // [D, 3 * H]
    kResetBias,     // [D, H]: with `linear_before_reset`, the bias that the reset gate scales.
  };

  Cell cell = Cell::kLstm;
  Direction direction = Direction::kForward;
  std::vector<GateFunction> functions;  // `function_count()` for each direction.

  // Bounds what goes into the functions of the gates and of the candidate state.
  float clip = std::numeric_limits<float>::infinity();

  bool input_forget = false;
  bool linear_before_reset = false;

  int direction_count() const { return direction == Direction::kBoth ? 2 : 1; }
  int gate_count() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
  int function_count() const { return static_cast<int>(cell) + 1; }

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Recurrence&) const = default;
};

// The inputs of an ONNX recurrent node, in any float type. All from `bias` on may be null.
struct RecurrentLayer {
  Value x;                  // [T, B, I]
  Value input_weights;      // [D, G * H, I]
  Value recurrent_weights;  // [D, G * H, H]
  Value bias;               // [D, 2 * G * H]
  Value lengths;
  Value initial_state;
  Value initial_cell;
  Value peepholes;

  // Whether the batch is the first axis of `x`, of the states and of the outputs.
  bool batch_first = false;
};

// The outputs of that node.
Values recurrent(const Recurrence& recurrence, RecurrentLayer layer);

}  // namespace azl
