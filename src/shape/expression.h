// What a symbolic Dim is made of: a polynomial whose variables are atoms. Internal to this folder.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shape/dim.h"

namespace azl {

// What is worked out once about an atom or an expression.
struct DimSummary {
  int64_t lowest = 0;
  int64_t highest = 0;
  uint64_t hash = 0;
  int complexity = 0;
  int depth = 0;
  bool late = false;
};

struct DimAtom : DimSummary {
  enum class Kind : uint8_t {
    kSymbol,
    kFloorDiv,
    kFloorMod,  // By a positive number.
    kMin,
    kMax,
    kBroadcast,
    kSealed,  // An expression that outgrew the size cap, and is now compared by `id` alone.
  };

  Kind kind = Kind::kSymbol;
  uint64_t id = 0;  // Of symbols and sealed expressions, in order of creation.
  std::string name;
  Shape operands;
};

using AtomRef = std::shared_ptr<const DimAtom>;

struct DimTerm {
  int64_t coefficient = 1;
  std::vector<AtomRef> factors;  // Sorted, and never empty.
};

struct DimExpression : DimSummary {
  std::vector<DimTerm> terms;  // Sorted, distinct, and never empty.
  int64_t constant = 0;
};

// Sorts and merges the terms.
Dim make_dim(std::vector<DimTerm> terms, int64_t constant);

Dim make_atom_dim(DimAtom::Kind kind, Shape operands, int64_t lowest, int64_t highest);
Dim atom_dim(AtomRef atom);

// The atom that `dim` consists of, if that is all it is.
const DimAtom* sole_atom(const Dim& dim);

bool same_atom(const AtomRef& a, const AtomRef& b);

std::span<const DimTerm> terms_of(const Dim& dim);
int64_t constant_of(const Dim& dim);

}  // namespace azl
