// Epilogues in the IR: how an operator whose kernel applies kernels::Epilogue takes over the
// elementwise nodes that follow it. The columns are the last axis of the result.
//
// Such an operator has the members
//
//   static constexpr size_t kEpilogueOperands;   The position of bias, residual, scale and shift.
//   kernels::Activation activation;
//
// and its pass calls `absorb_into<TheOperator>` on each node.
#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "kernels/epilogue.h"
#include "runtime/kernel.h"

namespace azl::cpu {

// Each value is float32 or null. The residual has the shape of the result; the others have one
// axis, of the number of columns.
struct EpilogueTerms {
  static constexpr size_t kOperandCount = 4;

  Value bias;
  Value residual;
  kernels::Activation activation;
  Value scale;
  Value shift;

  static EpilogueTerms of(const Node& node, size_t first, const kernels::Activation& activation);

  // Puts the values at `first` and after, lengthening `operands` as needed.
  void write_to(Values& operands, size_t first) const;
};

// Whether `term` is a constant that can be regrouped without an overflow or a NaN that the graph
// lacks.
bool is_moderate(Value term);

// The activation that an elementwise node applies, if it is one.
std::optional<kernels::Activation> activation_of(const Node& node);

Value activate(Value x, const kernels::Activation& activation);
std::string describe(const kernels::Activation& activation);

// The general form of `absorb_into`. `terms_of` gives the epilogue of a producer that can have one,
// and `rebuild` makes that producer again with a longer one.
Value absorb_into_epilogue(const Node& node,
                           FunctionRef<std::optional<EpilogueTerms>(Value producer)> terms_of,
                           FunctionRef<Value(Value producer, const EpilogueTerms&)> rebuild);

// If `node` does to the result of a T, perhaps reshaped, what T's epilogue has room for, returns
// the value that replaces it. Otherwise null.
template <class T>
Value absorb_into(const Node& node) {
  const auto terms_of = [](Value producer) -> std::optional<EpilogueTerms> {
    const T* op = producer.from<T>();
    if (op == nullptr) return std::nullopt;
    return EpilogueTerms::of(producer.node(), T::kEpilogueOperands, op->activation);
  };
  const auto rebuild = [](Value producer, const EpilogueTerms& terms) {
    T op = *producer.from<T>();
    op.activation = terms.activation;
    Values operands = producer.node().inputs();
    terms.write_to(operands, T::kEpilogueOperands);
    return emit(std::move(op), std::move(operands));
  };
  return absorb_into_epilogue(node, terms_of, rebuild);
}

// For the kernel, whose row must not take strides for the four operands from `first` on.
inline kernels::Epilogue epilogue_of(const KernelCall& call, size_t first,
                                     const kernels::Activation& activation) {
  const auto term = [&](size_t i) {
    return call.has_input(first + i) ? call.input(first + i).as<const float>() : nullptr;
  };
  return {term(0), term(1), call.output().dim(-1), activation, term(2), term(3)};
}

}  // namespace azl::cpu
