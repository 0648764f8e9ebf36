// Sizes as text.
#include <array>

#include "base/text.h"
#include "shape/dim.h"
#include "shape/expression.h"

namespace azl {
namespace {

std::string atom_text(const DimAtom& atom) {
  constexpr std::array kFunctions = {"", "floor_div", "floor_mod", "min", "max", "broadcast", ""};
  if (atom.id == 0) {
    return formatted("{}({})", kFunctions[static_cast<size_t>(atom.kind)],
                     joined(atom.operands, ","));
  }
  return atom.name.empty() ? formatted("?{}", atom.id) : atom.name;
}

std::string term_text(const DimTerm& term) {
  std::vector<std::string> factors;
  if (term.coefficient != 1 && term.coefficient != -1) {
    factors.push_back(formatted("{}", term.coefficient));
  }
  for (const AtomRef& atom : term.factors) factors.push_back(atom_text(*atom));
  return (term.coefficient == -1 ? "-" : "") + joined(factors, "*");
}

}  // namespace

std::string to_string(const Dim& dim) {
  if (dim.is_static()) return formatted("{}", dim.value());
  std::string text;
  for (const DimTerm& term : terms_of(dim)) {
    if (!text.empty() && term.coefficient > 0) text += '+';
    text += term_text(term);
  }
  return constant_of(dim) == 0 ? text : formatted("{}{:+}", text, constant_of(dim));
}

std::string to_string(DimSpan dims) {
  return "[" + joined(dims, ",") + "]";
}

}  // namespace azl
