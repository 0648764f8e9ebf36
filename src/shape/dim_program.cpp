#include "shape/dim_program.h"

#include <algorithm>

#include "base/error.h"
#include "shape/expression.h"

namespace azl {

int DimProgram::declare(const Dim& symbol) {
  AZL_ASSERT(symbol.is_symbol() && !registers_.contains(symbol));
  return registers_[symbol] = new_register(0, symbol.is_late());
}

int DimProgram::add(const Dim& dim) {
  if (const std::optional<int> known = find(dim)) return *known;
  if (dim.is_static()) return registers_[dim] = new_register(dim.value(), false);
  if (const DimAtom* atom = sole_atom(dim)) {
    const int result = add_atom(*atom);
    return registers_[dim] = result;
  }
  int sum = add(constant_of(dim));
  for (const DimTerm& term : terms_of(dim)) {
    int value = add(term.coefficient);
    for (const AtomRef& atom : term.factors) {
      value = append(Operation::kMultiply, value, add(atom_dim(atom)));
    }
    sum = append(Operation::kAdd, sum, value);
  }
  return registers_[dim] = sum;
}

std::optional<int> DimProgram::find(const Dim& dim) const {
  const auto found = registers_.find(dim);
  return found != registers_.end() ? std::optional(found->second) : std::nullopt;
}

int DimProgram::new_register(int64_t value, bool late) {
  initial_.push_back(value);
  is_late_.push_back(late);
  return static_cast<int>(initial_.size()) - 1;
}

int DimProgram::append(Operation operation, int a, int b) {
  const bool late = is_late_[a] || is_late_[b];
  const int result = new_register(0, late);
  (late ? late_ : entry_).push_back({operation, result, a, b});
  return result;
}

int DimProgram::add_atom(const DimAtom& atom) {
  const bool is_declared = atom.kind != DimAtom::Kind::kSymbol;
  AZL_ASSERT(is_declared);
  const int a = add(atom.operands.front());
  const int b = add(atom.operands.back());
  switch (atom.kind) {
    case DimAtom::Kind::kFloorDiv:
      return append(Operation::kFloorDiv, a, b);
    case DimAtom::Kind::kFloorMod: {
      const int quotient = append(Operation::kFloorDiv, a, b);
      const int excess = append(Operation::kMultiply, quotient, add(-atom.operands.back()));
      return append(Operation::kAdd, a, excess);
    }
    case DimAtom::Kind::kMin:
      return append(Operation::kMin, a, b);
    case DimAtom::Kind::kMax:
      return append(Operation::kMax, a, b);
    case DimAtom::Kind::kBroadcast:
      return append(Operation::kBroadcast, a, b);
    default:
      return a;
  }
}

void DimProgram::run(std::span<const Instruction> instructions, int64_t* registers) {
  for (const Instruction& instruction : instructions) {
    const int64_t a = registers[instruction.a];
    const int64_t b = registers[instruction.b];
    int64_t& result = registers[instruction.result];
    switch (instruction.operation) {
      case Operation::kAdd:
        result = checked_add(a, b);
        break;
      case Operation::kMultiply:
        result = checked_multiply(a, b);
        break;
      case Operation::kFloorDiv:
        result = floor_div(a, b);
        break;
      case Operation::kMin:
        result = std::min(a, b);
        break;
      case Operation::kMax:
        result = std::max(a, b);
        break;
      case Operation::kBroadcast:
        result = a == 1 ? b : a;
        break;
    }
  }
}

}  // namespace azl
