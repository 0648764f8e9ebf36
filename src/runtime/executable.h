// A compiled graph, and what compiling one needs.
#pragma once

#include <memory>
#include <span>

#include "ir/graph.h"
#include "runtime/run_context.h"
#include "tensor/datum.h"

namespace azl {

class ConstantCache;
struct Settings;

// Immutable: `run` may be called from many threads at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // The inputs have the graph's types, and are dense and aligned. An output that holds a tensor on
  // entry offers it as a buffer. Results may share memory with inputs (borrowed ones included),
  // with constants and with each other. Returns false, having done nothing, if a guard fails.
  [[nodiscard]] virtual bool run(std::span<const Datum> inputs, std::span<Datum> outputs,
                                 RunContext& run) const = 0;
};

using ExecutablePointer = std::shared_ptr<const Executable>;

// The whole pipeline from an imported graph to an executable. It outlives what it compiles.
class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual ExecutablePointer compile(const Graph& graph) const = 0;
};

struct CompileContext {
  Threads threads{1};
  bool optimize = false;

  // These are null while constants are being evaluated.
  ConstantCache* constants = nullptr;
  const Compiler* compiler = nullptr;
  const Settings* settings = nullptr;
};

}  // namespace azl
