// The path from an imported graph to an executable: passes, partitioning and the providers.
#pragma once

#include <string>
#include <vector>

#include "runtime/constant_cache.h"
#include "runtime/provider.h"
#include "session/session.h"

namespace azl {

class Pipeline final : public Compiler {
 public:
  explicit Pipeline(const SessionOptions& options);

  ConstantCache& constants() { return constants_; }
  const CompileContext& context() const { return context_; }
  const Threads& threads() const { return context_.threads; }
  const std::vector<std::string>& provider_names() const { return provider_names_; }

  // Where the inputs of what it compiles may be, besides the host, and where its results may be
  // left. Offered output buffers must be on the host.
  const Device* device() const { return device_; }

  // The graph that the CPU's executor would run. Other providers' parts are Call nodes.
  Graph lower(const Graph& graph) const;

  // The name of the provider that runs a node of a lowered graph.
  std::string_view provider_of(const Node& node) const;

  ExecutablePointer compile(const Graph& graph) const override;

 private:
  void add_provider(std::unique_ptr<const Provider> provider);
  const KernelProvider* kernel_provider_of(const Node& node) const;
  std::string refusals_of(const Node& node) const;
  KernelPointer make_cpu_kernel(KernelSetup& setup) const;

  // Declared first, as what it has packed may be freed through them.
  std::vector<std::unique_ptr<const Provider>> providers_;  // Those ahead of the CPU.
  std::vector<const PartProvider*> part_providers_;
  std::vector<const KernelProvider*> kernel_providers_;
  std::vector<std::string> provider_names_;
  const Device* device_ = nullptr;

  ConstantCache constants_;
  Settings settings_;
  CompileContext context_;
};

}  // namespace azl
