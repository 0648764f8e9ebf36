// Values of LLVM IR, and arithmetic on them. Each operation appends an instruction to the function
// that its operands belong to.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace azl::jit {

class Writer;

struct Element {
  enum class Kind : uint8_t { kInteger, kFloat, kPointer };

  Kind kind;
  int bits;

  bool operator==(const Element&) const = default;
};

constexpr Element integer_element(int bits) {
  return {Element::Kind::kInteger, bits};
}

constexpr Element kTruth = integer_element(1);
constexpr Element kInt32 = integer_element(32);
constexpr Element kInt64 = integer_element(64);
constexpr Element kHalf = {Element::Kind::kFloat, 16};
constexpr Element kFloat = {Element::Kind::kFloat, 32};
constexpr Element kDouble = {Element::Kind::kFloat, 64};
constexpr Element kPointer = {Element::Kind::kPointer, 64};

// A type of LLVM's.
struct Form {
  Element element;
  int lanes = 0;  // 0 for a scalar.

  bool operator==(const Form&) const = default;
};

std::string to_string(const Form& form);

struct Term {
  Writer* writer = nullptr;
  Form form;
  std::string name;
  std::optional<int64_t> number;  // Of a constant integer scalar. Arithmetic on these is folded.
  bool is_uniform = false;        // Whether all lanes are known to be equal.

  bool is_float() const { return form.element.kind == Element::Kind::kFloat; }
  int bits() const { return form.element.bits; }
  int lanes() const { return form.lanes; }

  // This form with another element.
  Form as(Element element) const { return {element, form.lanes}; }
};

// With its type, as an operand is written.
std::string to_string(const Term& term);

// Constants in every lane. `like` takes the form of a term.
Term integer(Writer& writer, Form form, int64_t value);
Term real(Writer& writer, Form form, double value);
Term like(const Term& model, double value);

// An instruction on two operands of one form: "add", "sdiv", "ashr".
Term operation(std::string_view name, const Term& a, const Term& b);

// On floats or integers. Integers wrap; `/`, `%` and `>>` take them as unsigned.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator%(const Term& a, const Term& b);
Term operator&(const Term& a, const Term& b);
Term operator|(const Term& a, const Term& b);
Term operator^(const Term& a, const Term& b);
Term operator-(const Term& x);

Term operator+(const Term& a, double b);
Term operator-(const Term& a, double b);
Term operator-(double a, const Term& b);
Term operator*(const Term& a, double b);
Term operator/(double a, const Term& b);
Term operator&(const Term& a, int64_t b);
Term operator<<(const Term& a, int b);
Term operator>>(const Term& a, int b);

// `predicate` is one of icmp's or fcmp's, as suits the operands.
Term compare(std::string_view predicate, const Term& a, const Term& b);
Term compare(std::string_view predicate, const Term& a, double b);

// Signed, or false for NaN.
Term operator<(const Term& a, const Term& b);
Term operator<(const Term& a, double b);
Term operator>(const Term& a, double b);

Term select(const Term& condition, const Term& if_true, const Term& if_false);

// A conversion instruction, such as "sext" or "bitcast", on each lane.
Term converted(std::string_view name, const Term& x, Element element);

// The same bits as integers, or as floats.
Term bits_of(const Term& x);
Term floats_of(const Term& x);

// "llvm." + `name`. The result has the form of the first argument, unless one is given.
Term intrinsic(std::string_view name, std::initializer_list<Term> arguments,
               std::optional<Form> result = {});

// ---- Lanes ----

// Picks lanes of `a`, then `b`, which have one form.
Term pick_lanes(const Term& a, const Term& b, const std::vector<int>& picks);

// `count` lanes from `first` on, with zeros for those that `x` lacks.
Term lanes_of(const Term& x, int first, int count);

// The lanes of parts of one form, in order.
Term join(std::vector<Term> parts);

Term splat(const Term& scalar, int lanes);

}  // namespace azl::jit
