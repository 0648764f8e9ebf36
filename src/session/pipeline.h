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
  const Threads& threads() const { return context_.threads; }
  const std::vector<std::string>& provider_names() const { return provider_names_; }

  // The graph that the CPU would run.
  Graph lower(const Graph& graph) const;

  ExecutablePointer compile(const Graph& graph) const override;

 private:
  ConstantCache constants_;
  CompileContext context_;
  std::vector<const Provider*> preferred_;  // Those ahead of the CPU.
  std::vector<std::string> provider_names_;
};

}  // namespace azl
