#include "passes/pipeline.h"

#include <initializer_list>

#include "passes/fold_into_convolutions.h"
#include "passes/normalize_channels_last.h"
#include "passes/recognize_activations.h"
#include "passes/recognize_attention.h"
#include "passes/recognize_norms.h"
#include "passes/recognize_quantized.h"
#include "passes/recognize_rotary.h"
#include "passes/recognize_softmax.h"
#include "passes/simplify_algebra.h"
#include "passes/sink_transposes.h"

namespace azl {

Graph recognize_composites(const Graph& graph) {
  Graph current = simplify_algebra(graph);
  for (const Pass pass : {
           recognize_activations,
           recognize_norms,
           recognize_rotary,
           recognize_softmax,
           recognize_attention,
       }) {
    current = pass(current);
  }
  return current;
}

Graph optimize(const Graph& graph) {
  Graph current = recognize_composites(graph);
  if (has_convolutions_and_norms(current)) current = normalize_channels_last(current);
  for (const Pass pass : {
           sink_transposes,
           recognize_quantized,
           fold_into_convolutions,
       }) {
    current = pass(current);
  }
  return current;
}

// Spelled out, log-softmax takes log(1 + tiny) and loses every digit of a near-certain class.
Graph stabilize(const Graph& graph) {
  return recognize_softmax(graph);
}

}  // namespace azl
