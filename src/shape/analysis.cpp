#include "shape/analysis.h"

#include <algorithm>

#include "shape/expression.h"

namespace azl {
namespace {

class Substitution {
 public:
  explicit Substitution(SymbolValues replacement) : replacement_(replacement) {}

  std::optional<Dim> apply(const Dim& dim) {
    Dim sum = constant_of(dim);
    for (const DimTerm& term : terms_of(dim)) {
      Dim value = term.coefficient;
      for (const AtomRef& atom : term.factors) {
        // Sealed atoms are shared, so a plain walk could take exponential time.
        if (!done_.contains(atom.get())) done_.emplace(atom.get(), apply(atom));
        const std::optional<Dim>& factor = done_.at(atom.get());
        if (!factor) return std::nullopt;
        value = value * *factor;
      }
      sum = sum + value;
    }
    return sum;
  }

 private:
  std::optional<Dim> apply(const AtomRef& atom) {
    if (atom->kind == DimAtom::Kind::kSymbol) return replacement_(atom_dim(atom));
    const std::optional<Dim> a = apply(atom->operands.front());
    const std::optional<Dim> b = apply(atom->operands.back());
    if (!a || !b) return std::nullopt;
    switch (atom->kind) {
      case DimAtom::Kind::kFloorDiv:
        return floor_div(*a, *b);
      case DimAtom::Kind::kFloorMod:
        return floor_mod(*a, *b);
      case DimAtom::Kind::kMin:
        return min(*a, *b);
      case DimAtom::Kind::kMax:
        return max(*a, *b);
      case DimAtom::Kind::kBroadcast:
        return broadcast(*a, *b);
      default:
        return *a;
    }
  }

  SymbolValues replacement_;
  std::unordered_map<const DimAtom*, std::optional<Dim>> done_;
};

}  // namespace

std::optional<Dim> substitute(const Dim& dim, SymbolValues replacement) {
  return Substitution(replacement).apply(dim);
}

bool any_late(DimSpan sizes) {
  return std::any_of(sizes.begin(), sizes.end(), [](const Dim& size) { return size.is_late(); });
}

bool is_broadcast_of(const Dim& whole, const Dim& part) {
  const DimAtom* atom = sole_atom(whole);
  if (atom == nullptr || atom->kind != DimAtom::Kind::kBroadcast) return false;
  const auto covers = [&](const Dim& dim) { return dim == part || is_broadcast_of(dim, part); };
  return covers(atom->operands[0]) || covers(atom->operands[1]);
}

bool EqualSizes::same(const Dim& a, const Dim& b) const {
  if (a.is_static() && b.is_static()) return a == b;
  return a == b || (!simpler_.empty() && representative(a) == representative(b));
}

void EqualSizes::unite(const Dim& a, const Dim& b) {
  Dim simple = representative(a);
  Dim complex = representative(b);
  if (simple.complexity() > complex.complexity()) std::swap(simple, complex);
  if (!complex.is_static() && simple != complex) simpler_.emplace(complex, simple);
}

const Dim& EqualSizes::representative(const Dim& dim) const {
  const Dim* current = &dim;
  for (auto next = simpler_.find(dim); next != simpler_.end(); next = simpler_.find(*current)) {
    current = &next->second;
  }
  return *current;
}

}  // namespace azl
