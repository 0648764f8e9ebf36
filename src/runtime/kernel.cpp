#include "runtime/kernel.h"

#include "runtime/constant_cache.h"
#include "runtime/constant_operand.h"
#include "runtime/executable.h"
#include "runtime/frame.h"

namespace azl {

KernelCall::KernelCall(Frame& frame, const Step& step, const TensorView* views, RunContext& run)
    : frame_(&frame),
      step_(&step),
      views_(views),
      run_(&run),
      inputs_(step.inputs),
      outputs_(step.outputs) {}

int64_t KernelCall::parameter(size_t i) const {
  return frame_->size(step_->parameters[i]);
}

Datum KernelCall::input_datum(size_t i) const {
  return has_input(i) ? frame_->datum(inputs_[i]) : Datum();
}

const TensorView& KernelCall::allocate_output(size_t i, Ints dims) const {
  AZL_ASSERT(step_->makes_outputs);
  frame_->hold(outputs_[i], run_->allocate(output(i).dtype, std::move(dims)));
  return output(i);
}

void KernelCall::set_output(size_t i, Datum datum) const {
  AZL_ASSERT(step_->makes_outputs);
  frame_->hold(outputs_[i], datum.is_tensor() ? datum.owned() : std::move(datum));
}

KernelSetup::KernelSetup(const Node& node, const CompileContext& context)
    : node_(&node),
      context_(&context),
      dropped_(node.inputs().size()),
      misaligned_(node.inputs().size()) {}

const Threads& KernelSetup::threads() const {
  return context_->threads;
}

ConstantOperand KernelSetup::constant(size_t i) const {
  return materialize(node_->input(i), *context_, {});
}

Tensor KernelSetup::pack(IntSpan operands, std::string_view format, FunctionRef<Tensor()> make) {
  std::vector<RecipeOutput> sources;
  for (const int64_t i : operands) {
    sources.push_back(recipe_of(node_->input(i)));
    if (node_->input(i)) drop(i);
  }
  if (context_->constants == nullptr) return make();
  return context_->constants->find_or_make(std::move(sources), format, make);
}

}  // namespace azl
