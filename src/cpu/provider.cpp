#include "cpu/provider.h"

#include <algorithm>

#include "cpu/kernel_table.h"
#include "cpu/lowering.h"
#include "ir/basic_ops.h"
#include "runtime/program.h"

namespace azl::cpu {
namespace {

class CpuProvider final : public PartProvider {
 public:
  std::string_view name() const override { return "CPUExecutionProvider"; }

  Refusal refuse(const Node& /*node*/, const CompileContext& /*context*/) const override {
    return {};
  }

  Graph lower(const Graph& graph, const CompileContext& context) const override {
    return cpu::lower(graph, context.optimize);
  }

  ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const override {
    const auto make = [](KernelSetup& setup) { return make_table_kernel(setup); };
    return make_program(make_schedule(lowered, context, make));
  }
};

class CpuEvaluator final : public Evaluator {
 public:
  CpuEvaluator(Threads threads, uint64_t memory_limit)
      : context_{.threads = threads}, memory_limit_(memory_limit) {}

  std::vector<Tensor> evaluate(const Graph& graph) const override {
    const auto program = provider().compile(provider().lower(graph, context_), context_);
    std::vector<Datum> results(graph.outputs().size());
    RunContext run(context_.threads, {}, limit_for(graph));
    try {
      const bool has_no_guards = program->run({}, results, run);
      AZL_ASSERT(has_no_guards);
    } catch (Error& error) {
      if (error.code() == ErrorCode::kRunFailed) error.set_code(ErrorCode::kInvalidModel);
      throw;
    }
    std::vector<Tensor> tensors;
    for (const Datum& result : results) {
      const Tensor& tensor = result.tensor();
      tensors.push_back(tensor.dtype() == DType::kString ? tensor.clone() : tensor);
    }
    return tensors;
  }

 private:
  uint64_t limit_for(const Graph& graph) const {
    // Enough to decode 2-bit weights to float32 through a few intermediate tensors.
    constexpr uint64_t kMostGrowth = 128;
    if (memory_limit_ == 0) return 0;
    uint64_t weights = 0;
    for (const Node* node : graph.nodes()) {
      if (const auto* literal = node->as<Constant>()) weights += literal->tensor.byte_size();
    }
    return std::min<uint64_t>(memory_limit_, INT64_MAX) + kMostGrowth * weights;
  }

  CompileContext context_;
  uint64_t memory_limit_;
};

}  // namespace

KernelPointer make_table_kernel(KernelSetup& setup) {
  const Node& node = setup.node();
  const KernelRow* row = find_kernel(node);
  if (row == nullptr) {
    fail(ErrorCode::kUnsupported, "there is no CPU kernel for {}({})", node.op().name(),
         joined(node.inputs(), ", "));
  }
  return row->make(setup);
}

const PartProvider& provider() {
  static const CpuProvider instance;
  return instance;
}

std::shared_ptr<const Evaluator> make_evaluator(Threads threads, uint64_t memory_limit) {
  return std::make_shared<CpuEvaluator>(threads, memory_limit);
}

}  // namespace azl::cpu
