// Low-rank adapters: a matrix product's weights W [out, in] act as W + alpha / rank * B A, and only
// A [rank, in] and B [out, rank] need be trained.
#pragma once

#include <string>
#include <vector>

#include "session/training/options.h"

namespace azl::training {

struct Adapter {
  std::string operand;        // The weights, as the products name them,
  bool is_out_by_in = false;  // and whether that is [out, in] rather than [in, out].

  // The float initializer that the operand is, or is the transpose of. Empty for quantised weights.
  std::string initializer;

  std::vector<std::string> products;  // The outputs of the nodes that it adapts.
  int64_t in = 0;
  int64_t out = 0;
  DType dtype = DType::kUndefined;
  double scale = 0;
  std::string a;  // The names of its parameters.
  std::string b;
};

// For the MatMul, Gemm and MatMulNBits nodes of the main graph that the options choose.
std::vector<Adapter> choose_adapters(const onnx::Graph& graph, const LoraOptions& options);

// A is uniform in ±1/sqrt(in) and B is zero, so the model starts unchanged.
std::vector<onnx::Initializer> starting_values(const Adapter& adapter, int64_t rank, uint64_t seed);

// Adds the adapter's nodes after each of its products. Its parameters must be initializers.
void attach(const Adapter& adapter, onnx::Graph& graph);

// Gives the products weights that include the adapter, which must have an `initializer`.
void merge(const Adapter& adapter, const Tensor& a, const Tensor& b, onnx::Graph& graph,
           const std::shared_ptr<const Evaluator>& evaluator);

}  // namespace azl::training
