// The JIT provider: which nodes it takes, and its options.
#include <algorithm>

#include "base/file.h"
#include "jit/loops/kernel.h"
#include "jit/loops/lists.h"
#include "jit/loops/planner.h"
#include "jit/regions.h"
#include "ops/control_flow.h"
#include "runtime/plugin.h"

namespace azl::jit {
namespace {

// A loop's plan and code, or in `code.failure` why it has none.
struct CompiledLoop {
  std::optional<LoopPlan> plan;
  CodeStore::Result code;
};

CompiledLoop compile_loop(const Node& node, const CodeStore& store, const CompileContext& context) {
  CompiledLoop loop;
  try {
    loop.plan = plan_loop(node, context.optimize);
  } catch (const Error& error) {
    loop.code.failure = error.what();
    return loop;
  }
  loop.code = store.find_or_compile(loop.plan->plan, context);
  return loop;
}

class JitFactory final : public KernelFactory {
 public:
  explicit JitFactory(const CodeStore& store) : store_(&store) {}

  KernelPointer make(KernelSetup& setup) override {
    if (setup.node().as<CompiledRegion>() != nullptr) return make_region_kernel(setup.node());
    const CompiledLoop loop = compile_loop(setup.node(), *store_, setup.context());
    if (!loop.code.code) fail(ErrorCode::kUnsupported, "it has no code: {}", loop.code.failure);
    return make_loop_kernel(setup, *loop.plan, loop.code);
  }

 private:
  const CodeStore* store_;
};

class JitProvider final : public KernelProvider {
 public:
  explicit JitProvider(CodeOptions options) : store_(std::move(options)) {}

  std::string_view name() const override { return "JitExecutionProvider"; }

  Graph prepare(Graph graph, const CompileContext& context) const override {
    return context.optimize ? stack_lists(graph) : std::move(graph);
  }

  Graph finish(Graph lowered, const CompileContext& context) const override {
    return compile_regions(lowered, store_, context);
  }

  // The store remembers code and failures, so asking again compiles nothing.
  Refusal refuse(const Node& node, const CompileContext& context) const override {
    if (node.as<CompiledRegion>() != nullptr) return {};
    if (node.as<Loop>() != nullptr) {
      // Without the fallback, a lack of code is the loop's error and not that of a node inside it.
      const CompiledLoop loop = compile_loop(node, store_, context);
      const bool is_taken = loop.code.code || (loop.plan && !context.settings->cpu_fallback);
      return is_taken ? Refusal() : loop.code.failure;
    }
    if (is_offered_region(node, store_, context)) {
      return store_.find_or_compile(plan_region(node), context).failure;
    }
    return "it compiles only elementwise work and whole loops";
  }

  std::unique_ptr<KernelFactory> plan_kernels(std::span<const Node* const> /*nodes*/,
                                              const CompileContext& /*context*/) const override {
    return std::make_unique<JitFactory>(store_);
  }

 private:
  CodeStore store_;
};

const Target& best_target() {
  const std::vector<const Target*> targets = usable_targets();
  if (targets.empty()) fail(ErrorCode::kUnsupported, "it has no code generator for this processor");
  return *targets.front();
}

std::vector<const Target*> targets_named(std::string_view list) {
  std::vector<const Target*> targets;
  for (size_t begin = 0; begin <= list.size();) {
    const size_t end = std::min(list.find(',', begin), list.size());
    const std::string_view name = list.substr(begin, end - begin);
    targets.push_back(name == "native" ? &best_target() : &target_named(name));
    begin = end + 1;
  }
  return targets;
}

// Nuphar's options are accepted, and have no effect.
void check_names(const KeyValues& entries) {
  constexpr std::string_view kKnown[] = {"code_folder", "compile_for", "nuphar_settings",
                                         "allow_unaligned_buffers"};
  for (const auto& [name, value] : entries) {
    if (std::ranges::find(kKnown, name) != std::end(kKnown)) continue;
    fail(ErrorCode::kInvalidArgument,
         "the JIT provider has no option \"{}\"; there are: code_folder, compile_for", name);
  }
}

class JitPlugin final : public Plugin {
 public:
  std::string describe(std::string_view /*provider*/) const override {
    return formatted("{}, for {}", compiler_name(), best_target().isa);
  }

  // It needs no LLVM to load code that has been compiled already.
  std::unique_ptr<const Provider> make_provider(std::string_view /*provider*/,
                                                const KeyValues& entries) const override {
    best_target();
    check_names(entries);
    CodeOptions options{.folder = std::string(value_for(entries, "code_folder").value_or(""))};
    if (const auto list = value_for(entries, "compile_for")) {
      options.ahead_of_time = targets_named(*list);
      compiler_name();
    } else if (!options.folder.empty() && !is_folder(options.folder)) {
      fail(ErrorCode::kInvalidArgument, "the code_folder \"{}\" is not a folder", options.folder);
    }
    return std::make_unique<JitProvider>(std::move(options));
  }
};

}  // namespace
}  // namespace azl::jit

const azl::Plugin& azl::this_plugin() {
  static const jit::JitPlugin plugin;
  return plugin;
}
