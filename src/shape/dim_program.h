// Symbolic sizes compiled to straight-line code, so that a run evaluates them all in linear time.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "shape/dim.h"

namespace azl {

struct DimAtom;

// Each size gets a register. Those that depend only on the inputs are computed by `run_entry`. The
// late ones are computed in the order in which they were added, a stretch at a time.
class DimProgram {
 public:
  // Gives a symbol a register, which the caller sets before anything that depends on it is run.
  int declare(const Dim& symbol);

  // The register of a size whose symbols are all declared.
  int add(const Dim& dim);

  std::optional<int> find(const Dim& dim) const;

  size_t late_size() const { return late_.size(); }

  // The registers to start from, with the constants in place.
  const Ints& initial_registers() const { return initial_; }

  // Both throw on overflow.
  void run_entry(int64_t* registers) const { run(entry_, registers); }
  void run_late(size_t begin, size_t end, int64_t* registers) const {
    run(std::span(late_).subspan(begin, end - begin), registers);
  }

 private:
  enum class Operation : uint8_t { kAdd, kMultiply, kFloorDiv, kMin, kMax, kBroadcast };

  struct Instruction {
    Operation operation;
    int result;
    int a;
    int b;
  };

  int new_register(int64_t value, bool late);
  int append(Operation operation, int a, int b);
  int add_atom(const DimAtom& atom);
  static void run(std::span<const Instruction> instructions, int64_t* registers);

  std::unordered_map<Dim, int, DimHash> registers_;
  Ints initial_;
  std::vector<bool> is_late_;
  std::vector<Instruction> entry_;
  std::vector<Instruction> late_;
};

}  // namespace azl
