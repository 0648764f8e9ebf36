#include "gpu/kernel_set.h"

#include "base/text.h"
#include "gpu/generator/prelude.h"

namespace azl::gpu {

size_t KernelSet::add(std::string_view kind, int threads, const std::string& definition) {
  const auto [entry, is_new] =
      numbers_.emplace(formatted("{} {}", threads, definition), kernels_.size());
  if (is_new) {
    const std::string name = formatted("{}_{}", kind, kernels_.size());
    kernels_.push_back({name, formatted("\nKERNEL({}) {}{}", threads, name, definition)});
  }
  return entry->second;
}

ProgramSource KernelSet::source(bool wide) const {
  return {prelude(device_, wide), kernels_};
}

void KernelSet::compile(Driver& driver, CodeCache cache, const Threads& threads) {
  driver_ = &driver;
  cache_ = std::move(cache);
  threads_ = threads;
  if (!kernels_.empty()) module(false);
}

Module& KernelSet::module(bool wide) {
  std::unique_ptr<Module>& module = modules_[wide ? 1 : 0];
  if (!module) module = driver_->compile(source(wide), cache_, threads_);
  return *module;
}

}  // namespace azl::gpu
