// DnnlExecutionProvider. The CPU provider's fused operators say what the post-ops are.
#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "cpu/fused_matmul.h"
#include "cpu/passes/fuse_quantized.h"
#include "onednn/layer.h"
#include "onednn/minor_layers.h"
#include "onednn/openmp.h"
#include "onednn/part.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/rewrite.h"
#include "runtime/plugin.h"
#include "runtime/settings.h"
#include "shape/analysis.h"

namespace azl::onednn {
namespace {

// Stands for the runs to come, whose sizes are not known at load.
class TypicalRun final : public Situation {
 public:
  explicit TypicalRun(const Node& node) : node_(&node) {}

  int64_t size(const Dim& dim) const override {
    const auto typical = [&](const Dim& symbol) { return std::optional<Dim>(size_of(symbol)); };
    return std::max<int64_t>(substitute(dim, typical).value_or(1).value(), dim.is_static() ? 0 : 1);
  }

  Layout layout(Value /*value*/, const Layout& plain) const override { return plain; }

 private:
  static constexpr int64_t kTypicalSize = 128;

  // A symbolic depth or number of channels must be that of the weights.
  int64_t size_of(const Dim& symbol) const {
    for (const Value operand : node_->inputs()) {
      for (const Dim& size : operand ? DimSpan(operand.shape()) : DimSpan()) {
        if (size.is_static() && node_->graph().same(size, symbol)) return size.value();
      }
    }
    return std::clamp(kTypicalSize, symbol.lowest(), symbol.highest());
  }

  const Node* node_;
};

class DnnlProvider final : public PartProvider {
 public:
  std::string_view name() const override { return "DnnlExecutionProvider"; }

  Team team() const override { return run_on_openmp; }

  Graph prepare(Graph graph, const CompileContext& context) const override {
    if (!context.optimize) return graph;
    return rewrite(cpu::fuse_quantized(graph), [&](const Node& node) {
      const Value fused = fuse(node);
      if (!fused) return Values();
      const Value producer = fused.from<Reshape>() != nullptr ? fused.operand(0) : fused;
      return refuse(producer.node(), context) ? Values() : Values{fused};
    });
  }

  Refusal refuse(const Node& node, const CompileContext& context) const override {
    if (is_minor(node) && context.settings->cpu_fallback) return "the CPU does it as well";
    const ThreadCount threads(context.threads);
    try {
      make_layer(node, TypicalRun(node));
      return {};
    } catch (const Declined& declined) {
      return declined.reason;
    }
  }

  Graph lower(const Graph& part, const CompileContext& /*context*/) const override {
    return rewrite(part, [](const Node&) { return Values(); });
  }

  ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const override {
    return compile_part(lowered, context);
  }

 private:
  static Value fuse(const Node& node) {
    if (cpu::is_fast_convolution(node)) return emit(cpu::FusedConv::of(node), node.inputs());
    if (node.as<MatMul>() != nullptr) return cpu::fused_matmul(node.input(0), {node.input(1)}, {});
    const Value convolution = cpu::absorb_into<cpu::FusedConv>(node);
    return convolution ? convolution : cpu::absorb_into<cpu::FusedMatMul>(node);
  }
};

class DnnlPlugin final : public Plugin {
 public:
  std::string describe(std::string_view /*provider*/) const override { return version_text(); }

  // ONNX Runtime's options for this provider concern its own allocator, and are ignored.
  std::unique_ptr<const Provider> make_provider(std::string_view /*provider*/,
                                                const KeyValues& /*options*/) const override {
    return std::make_unique<DnnlProvider>();
  }
};

}  // namespace
}  // namespace azl::onednn

const azl::Plugin& azl::this_plugin() {
  static const onednn::DnnlPlugin plugin;
  return plugin;
}
