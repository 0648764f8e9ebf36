// What the importers of recurrent layers share.
#pragma once

#include "import/node_context.h"
#include "ops/recurrent.h"

namespace azl::import {

// The outputs of a node that has the inputs and attributes of ONNX's RNN, GRU or LSTM, but whose
// weights W and R are the given ones, in ONNX's layout.
Values recurrent_node(NodeContext& node, Recurrence::Cell cell, Value input_weights,
                      Value recurrent_weights);

}  // namespace azl::import
