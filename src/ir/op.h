// Core operators. Each is a plain struct of attributes with these members:
//
//   static constexpr std::string_view kName;
//     Unique; its hash identifies the operator.
//   Types infer(Graph&, ValueSpan) const;
//     The shape rule. It validates the operands with `fail` and Graph::require_*, so that kernels
//     need not.
//   bool operator==(const T&) const = default;
//
// and, where they apply:
//
//   Value simplify(Graph&, ValueSpan) const;
//     An equal, simpler value, or null. Runs after `infer`.
//   Values decompose(Graph&, ValueSpan) const;
//     A composite's meaning in other operators.
//   Shape parameters() const;
//     Every attribute that is a Dim. Kernels get the values.
//   size_t moved_operands(size_t count) const;
//     How many leading operands it only rearranges.
//   std::string describe() const;
//     The attributes, for dumps.
//   uint64_t hash() const;
//     For operators often added with the same operands.
//   static constexpr bool kNeverFolds;
//     Never merged with its twin, nor run at load.
//   static constexpr bool kHasEffects;
//     Kept even if no output is used.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ir/value.h"

namespace azl {

// The same in every library that shares the operator, unlike the address of anything.
using OpId = uint64_t;

constexpr OpId op_id(std::string_view name) {
  OpId id = 0;
  for (const char letter : name) id = hash_combine(id, static_cast<uint64_t>(letter));
  return id;
}

template <class T>
constexpr OpId kOpId = op_id(T::kName);

// An operator struct with its type erased.
class Op {
 public:
  struct Traits {
    OpId id;
    std::string_view name;
    bool is_composite;
    bool never_folds;
    bool has_effects;
  };

  explicit Op(const Traits& traits) : traits_(&traits) {}
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  const Traits& traits() const { return *traits_; }
  OpId id() const { return traits_->id; }
  std::string_view name() const { return traits_->name; }

  template <class T>
  const T* as() const;

  virtual Types infer(Graph& graph, ValueSpan inputs) const = 0;
  virtual bool equals(const Op& other) const = 0;
  virtual Value simplify(Graph& graph, ValueSpan inputs) const = 0;
  virtual Values decompose(Graph& graph, ValueSpan inputs) const = 0;
  virtual Shape parameters() const = 0;
  virtual size_t moved_operands(size_t count) const = 0;
  virtual std::string describe() const = 0;
  virtual uint64_t hash() const = 0;

 private:
  const Traits* traits_;
};

using OpRef = std::shared_ptr<const Op>;

template <class T>
class OpOf final : public Op {
 public:
  explicit OpOf(T op) : Op(kTraits), op_(std::move(op)) {}

  const T& get() const { return op_; }

  Types infer(Graph& graph, ValueSpan inputs) const override { return op_.infer(graph, inputs); }

  bool equals(const Op& other) const override {
    return other.id() == id() && op_ == static_cast<const OpOf&>(other).op_;
  }

  Value simplify(Graph& graph, ValueSpan inputs) const override {
    if constexpr (requires { &T::simplify; }) return op_.simplify(graph, inputs);
    return {};
  }

  Values decompose(Graph& graph, ValueSpan inputs) const override {
    if constexpr (kTraits.is_composite) return op_.decompose(graph, inputs);
    return {};
  }

  Shape parameters() const override {
    if constexpr (requires { &T::parameters; }) return op_.parameters();
    return {};
  }

  size_t moved_operands(size_t count) const override {
    if constexpr (requires { &T::moved_operands; }) return op_.moved_operands(count);
    return 0;
  }

  std::string describe() const override {
    if constexpr (requires { &T::describe; }) return op_.describe();
    return {};
  }

  uint64_t hash() const override {
    if constexpr (requires { &T::hash; }) return hash_combine(id(), op_.hash());
    return id();
  }

 private:
  static constexpr bool kIsComposite = requires { &T::decompose; };
  static constexpr bool kNeverFolds = requires { requires T::kNeverFolds; };
  static constexpr bool kHasEffects = requires { requires T::kHasEffects; };
  static constexpr Traits kTraits = {kOpId<T>, T::kName, kIsComposite, kNeverFolds, kHasEffects};

  T op_;
};

template <class T>
const T* Op::as() const {
  return id() == kOpId<T> ? &static_cast<const OpOf<T>*>(this)->get() : nullptr;
}

template <class T>
OpRef make_op(T op) {
  return OpRef(static_cast<const Op*>(new OpOf<T>(std::move(op))));
}

}  // namespace azl
