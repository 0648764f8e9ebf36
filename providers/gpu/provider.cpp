#include "gpu/provider.h"

#include "gpu/executor.h"
#include "gpu/kernel_set.h"
#include "gpu/lowering.h"
#include "gpu/payoff.h"
#include "runtime/constant_cache.h"
#include "runtime/constant_operand.h"

namespace azl::gpu {
namespace {

class GpuProvider final : public PartProvider {
 public:
  GpuProvider(std::string_view name, const Gpu& gpu, const Options& options)
      : name_(name), gpu_(&gpu), options_(options), budget_(std::make_shared<Budget>()) {
    budget_->limit = options.gpu_mem_limit;
    const Gpu::Turn turn(gpu);
    library_ = gpu.driver().make_library(options);
    if (options.user_compute_stream) gpu.attach(*options.user_compute_stream);
  }

  ~GpuProvider() override {
    const Gpu::Turn turn(*gpu_);
    library_.reset();
    if (options_.user_compute_stream) gpu_->detach(*options_.user_compute_stream);
  }

  std::string_view name() const override { return name_; }
  const Device* device() const override { return gpu_; }

  Refusal refuse(const Node& node, const CompileContext& /*context*/) const override {
    return gpu::refuse(node, target());
  }

  Refusal refuse_part(const Graph& part, const CompileContext& /*context*/) const override {
    return options_.take_small_parts ? Refusal() : refuse_small_part(part);
  }

  Graph lower(const Graph& part, const CompileContext& context) const override {
    return gpu::lower(part, target(), context.optimize);
  }

  ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const override {
    const Gpu::Turn turn(*gpu_);
    Plan plan = make_plan(lowered, target().device, *library_,
                          [&](Value constant) { return upload(constant, context); });
    const std::string folder = context.settings ? context.settings->code_cache_folder : "";
    plan.kernels->compile(gpu_->driver(), CodeCache(folder), context.threads);
    return make_executor(*gpu_, std::move(plan), budget_, options_.enable_cuda_graph);
  }

 private:
  Target target() const { return {gpu_->driver().capabilities(), *library_}; }

  Tensor upload(Value constant, const CompileContext& context) const {
    return weights_.find_or_make({recipe_of(constant)}, "device", [&] {
      const Tensor source = materialize(constant, context, {}).base;
      Tensor copy = gpu_->allocate(source.dtype(), source.dims(), budget_);
      gpu_->copy(source, copy);
      source.release_pages();
      return copy;
    });
  }

  std::string_view name_;
  const Gpu* gpu_;
  Options options_;
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<const Library> library_;

  // Apart from the session's cache, which may write what it holds to a file.
  mutable ConstantCache weights_;
};

}  // namespace

std::unique_ptr<const Provider> make_provider(std::string_view name, const Gpu& gpu,
                                              const Options& options) {
  return std::make_unique<GpuProvider>(name, gpu, options);
}

}  // namespace azl::gpu
