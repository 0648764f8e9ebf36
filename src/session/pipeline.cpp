#include "session/pipeline.h"

#include "cpu/provider.h"
#include "passes/pipeline.h"
#include "runtime/partition.h"

namespace azl {
namespace {

std::vector<const Provider*> known_providers() {
  return {&cpu::provider()};
}

const Provider& find_provider(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Provider* provider : known_providers()) {
    if (provider->name() == name) return *provider;
    names.push_back(provider->name());
  }
  fail(ErrorCode::kInvalidArgument, "there is no provider \"{}\"; there are: {}", name,
       joined(names, ", "));
}

}  // namespace

std::vector<ProviderStatus> provider_statuses() {
  std::vector<ProviderStatus> statuses;
  for (const Provider* provider : known_providers()) {
    statuses.push_back({std::string(provider->name()), ""});
  }
  return statuses;
}

Pipeline::Pipeline(const SessionOptions& options)
    : context_{Threads(options.threads), options.optimize, &constants_, this} {
  for (const ProviderChoice& choice : options.providers) {
    const Provider& provider = find_provider(choice.name);
    if (&provider == &cpu::provider()) continue;
    preferred_.push_back(&provider);
    provider_names_.emplace_back(provider.name());
  }
  provider_names_.emplace_back(cpu::provider().name());
}

Graph Pipeline::lower(const Graph& graph) const {
  Graph portable = context_.optimize ? optimize(graph) : stabilize(graph);
  if (!preferred_.empty()) portable = partition(portable, preferred_, context_);
  return cpu::provider().lower(portable, context_);
}

ExecutablePointer Pipeline::compile(const Graph& graph) const {
  return cpu::provider().compile(lower(graph), context_);
}

}  // namespace azl
