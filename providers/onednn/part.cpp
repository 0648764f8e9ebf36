#include "onednn/part.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "cpu/provider.h"
#include "onednn/openmp.h"
#include "onednn/plan.h"
#include "passes/rewrite.h"

namespace azl::onednn {
namespace {

constexpr size_t kMostPlans = 32;

class Part final : public Executable {
 public:
  Part(const Graph& part, const CompileContext& context)
      : graph_(rewrite(part, [](const Node&) { return Values(); })), context_(context) {
    std::vector<Ints> sizes;
    for (const Value input : graph_.inputs()) {
      if (!is_static(input.shape())) return;
      sizes.push_back(static_values(input.shape()));
    }
    const ThreadCount threads(context_.threads);
    plan_for(std::move(sizes));
  }

  bool run(std::span<const Datum> inputs, std::span<Datum> outputs,
           RunContext& run) const override {
    const ThreadCount threads(context_.threads);
    std::vector<Ints> sizes;
    for (const Datum& input : inputs) sizes.push_back(input.tensor().dims());
    const std::shared_ptr<const Plan> plan = plan_for(std::move(sizes));
    const auto is_safe = [&](const Datum& input) {
      return is_finite(input.tensor(), run.threads());
    };
    if (!plan || (plan->hides_non_finite && !std::ranges::all_of(inputs, is_safe))) {
      return on_cpu()->run(inputs, outputs, run);
    }
    plan->run(inputs, outputs, run);
    return true;
  }

 private:
  struct Entry {
    std::vector<Ints> sizes;
    std::shared_ptr<const Plan> plan;  // Null if oneDNN declined.
  };

  std::shared_ptr<const Plan> plan_for(std::vector<Ints> sizes) const {
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(recent_, sizes, &Entry::sizes);
        found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
      return found->plan;
    }
    std::shared_ptr<const Plan> plan;
    try {
      plan = std::make_shared<Plan>(make_plan(graph_, sizes, weights_));
    } catch (const Declined&) {
      plan = nullptr;
    }
    recent_.push_front({std::move(sizes), plan});
    if (recent_.size() > kMostPlans) recent_.pop_back();
    return plan;
  }

  ExecutablePointer on_cpu() const {
    const std::lock_guard lock(mutex_);
    const PartProvider& cpu = cpu::provider();
    if (!on_cpu_) on_cpu_ = cpu.compile(cpu.lower(graph_, context_), context_);
    return on_cpu_;
  }

  Graph graph_;
  CompileContext context_;

  mutable std::mutex mutex_;
  mutable Weights weights_;
  mutable std::list<Entry> recent_;  // The most recently used first.
  mutable ExecutablePointer on_cpu_;
};

}  // namespace

ExecutablePointer compile_part(const Graph& part, const CompileContext& context) {
  return std::make_shared<Part>(part, context);
}

}  // namespace azl::onednn
