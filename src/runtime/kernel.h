// A kernel runs one node. It is made once, at compile time, and then run from many threads at once.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "runtime/run_context.h"
#include "tensor/datum.h"
#include "tensor/view.h"

namespace azl {

class Compiler;
class Frame;
struct CompileContext;
struct Step;

// The operands of one node in one run. Their shapes have passed the operator's shape rule.
class KernelCall {
 public:
  KernelCall(Frame& frame, const Step& step, const TensorView* views, RunContext& run);

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t i) const { return i < inputs_.size() && inputs_[i] >= 0; }

  // Aligned, and dense unless the kernel's row says that it takes strides. Any may be empty.
  const TensorView& input(size_t i) const { return views_[inputs_[i]]; }

  // Dense, uninitialised, and overlapping no input (but see `may_overwrite`). A node whose outputs
  // are all empty is not run.
  size_t output_count() const { return outputs_.size(); }
  const TensorView& output(size_t i = 0) const { return views_[outputs_[i]]; }

  // The values of the operator's `parameters()`.
  int64_t parameter(size_t i) const;

  const Threads& threads() const { return run_->threads(); }
  RunContext& run() const { return *run_; }

  // An input as a datum, which is the only form that an opaque one has. It may be borrowed for
  // this call: use Datum::owned on what goes into an output.
  Datum input_datum(size_t i) const;
  Tensor input_tensor(size_t i) const { return input_datum(i).tensor(); }

  // Where an output is opaque or has a fresh dimension, or the kernel `makes_outputs`, nothing is
  // allocated beforehand: the kernel provides every output with one of these.
  const TensorView& allocate_output(size_t i, Ints dims) const;
  void set_output(size_t i, Datum datum) const;

 private:
  Frame* frame_;
  const Step* step_;
  const TensorView* views_;
  RunContext* run_;
  std::span<const int> inputs_;
  std::span<const int> outputs_;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const KernelCall& call) const = 0;
  virtual bool makes_outputs() const { return false; }

  // Whether its first output may take the memory of this operand, where they are alike in shape
  // and element width and nothing else will read the operand.
  virtual bool may_overwrite(size_t /*operand*/) const { return false; }
};

using KernelPointer = std::unique_ptr<const Kernel>;

// A kernel from a lambda that takes the KernelCall. It must not refer to the node or the graph,
// which are gone by the time it runs.
template <class Body>
KernelPointer make_kernel(Body body) {
  struct Wrapper final : Kernel {
    explicit Wrapper(Body&& body) : body(std::move(body)) {}
    void run(const KernelCall& call) const override { body(call); }
    Body body;
  };
  return KernelPointer(new Wrapper(std::move(body)));
}

// A constant operand in place: often a range of the mapped file, so its data may be MISALIGNED. It
// is dense unless the kernel's row takes strides.
struct ConstantOperand {
  Tensor base;  // Keeps the data alive. Release its pages, or its storage's, after reading them.
  int64_t offset = 0;
  Ints dims;
  Ints strides;

  TensorView view() const;
};

// What a kernel's factory may ask for while the node is being compiled.
class KernelSetup {
 public:
  KernelSetup(const Node& node, const CompileContext& context);

  const Node& node() const { return *node_; }

  template <class T>
  const T& op() const {
    return *node_->as<T>();
  }

  const Threads& threads() const;
  const CompileContext& context() const { return *context_; }

  // Operand `i`, which must be constant, with its pending work done.
  ConstantOperand constant(size_t i) const;

  // The kernel's own form of some constant operands, as one flat tensor that holds no pointers.
  // `make` runs only if no program of this model has yet packed the same constants in the same
  // `format`, so the format must name everything else that the result depends on. These operands
  // are then not kept for the run: their views have shapes but no data. Omitted ones are ignored.
  Tensor pack(IntSpan operands, std::string_view format, FunctionRef<Tensor()> make);
  Tensor pack(std::initializer_list<int64_t> operands, std::string_view format,
              FunctionRef<Tensor()> make) {
    return pack(IntSpan(operands.begin(), operands.size()), format, make);
  }

  // Says that the kernel never reads the data of operand `i` during a run.
  void drop(size_t i) { dropped_[i] = true; }
  bool is_dropped(size_t i) const { return dropped_[i]; }

  // Says that the kernel reads operand `i` only with memcpy, so a constant can stay in the file.
  void accept_misaligned(size_t i) { misaligned_[i] = true; }
  bool accepts_misaligned(size_t i) const { return misaligned_[i]; }

 private:
  const Node* node_;
  const CompileContext* context_;
  std::vector<bool> dropped_;
  std::vector<bool> misaligned_;
};

}  // namespace azl
