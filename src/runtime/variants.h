// The programs compiled from one GraphSource: usually one, and more for unusual inputs.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>

#include "ops/control_flow.h"
#include "runtime/executable.h"

namespace azl {

// Each key has a speculative program, and a general one for the runs that fail its guards. Both are
// compiled when first needed, and all share their packed weights.
class Variants {
 public:
  Variants(std::shared_ptr<const GraphSource> source, const Compiler& compiler);

  // Compiles for the expected kind of inputs now, so that a faulty model is refused at load.
  void prepare() const;

  // As Executable::run.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs, RunContext& run) const;

 private:
  struct Variant {
    std::string key;
    bool speculative;
    ExecutablePointer program;
  };

  ExecutablePointer find(const std::string& key, bool speculative,
                         std::span<const Datum> inputs) const;
  ExecutablePointer compile(bool speculative, std::span<const Datum> inputs) const;

  std::shared_ptr<const GraphSource> source_;
  const Compiler* compiler_;

  mutable std::mutex mutex_;
  mutable std::list<Variant> recent_;  // The most recently used first.
  mutable ExecutablePointer usual_owner_;
  mutable std::atomic<const Executable*> usual_ = nullptr;  // For the empty key; needs no lock.
};

}  // namespace azl
