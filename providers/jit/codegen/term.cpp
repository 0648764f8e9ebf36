#include "jit/codegen/term.h"

#include <bit>
#include <numeric>

#include "base/error.h"
#include "jit/codegen/writer.h"

namespace azl::jit {
namespace {

std::string element_text(Element element) {
  if (element.kind == Element::Kind::kPointer) return "ptr";
  if (element.kind == Element::Kind::kInteger) return formatted("i{}", element.bits);
  return element == kHalf ? "half" : element == kFloat ? "float" : "double";
}

Term constant(Writer& writer, Form form, const std::string& text) {
  if (form.lanes == 0) return {&writer, form, text};
  return {.writer = &writer,
          .form = form,
          .name = formatted("splat ({} {})", element_text(form.element), text),
          .is_uniform = true};
}

Term same_integer(const Term& model, int64_t value) {
  return integer(*model.writer, model.form, value);
}

std::vector<int> counting_from(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

std::string to_string(const Form& form) {
  const std::string element = element_text(form.element);
  return form.lanes == 0 ? element : formatted("<{} x {}>", form.lanes, element);
}

std::string to_string(const Term& term) {
  return formatted("{} {}", term.form, term.name);
}

Term integer(Writer& writer, Form form, int64_t value) {
  Term term = constant(writer, form, std::to_string(value));
  if (form.lanes == 0) term.number = value;
  return term;
}

// LLVM writes a float as the double of the same value.
Term real(Writer& writer, Form form, double value) {
  if (form.element == kFloat) value = static_cast<float>(value);
  return constant(writer, form, formatted("0x{:016X}", std::bit_cast<uint64_t>(value)));
}

Term like(const Term& model, double value) {
  if (model.is_float()) return real(*model.writer, model.form, value);
  return same_integer(model, static_cast<int64_t>(value));
}

Term operation(std::string_view name, const Term& a, const Term& b) {
  AZL_ASSERT(a.form == b.form);
  return a.writer->emit(a.form, formatted("{} {}, {}", name, a, b.name));
}

Term operator+(const Term& a, const Term& b) {
  if (a.number && b.number) return same_integer(a, checked_add(*a.number, *b.number));
  if (a.number == 0 || b.number == 0) return a.number ? b : a;
  return operation(a.is_float() ? "fadd" : "add", a, b);
}

Term operator-(const Term& a, const Term& b) {
  if (b.number) return a + same_integer(a, -*b.number);
  return operation(a.is_float() ? "fsub" : "sub", a, b);
}

Term operator*(const Term& a, const Term& b) {
  if (a.number && b.number) return same_integer(a, checked_multiply(*a.number, *b.number));
  if (a.number == 0 || b.number == 1) return a;
  if (b.number == 0 || a.number == 1) return b;
  return operation(a.is_float() ? "fmul" : "mul", a, b);
}

Term operator/(const Term& a, const Term& b) {
  if (a.number && b.number) return same_integer(a, floor_div(*a.number, *b.number));
  return b.number == 1 ? a : operation(a.is_float() ? "fdiv" : "udiv", a, b);
}

Term operator%(const Term& a, const Term& b) {
  if ((a.number && b.number) || b.number == 1) return a.number ? a - a / b * b : like(a, 0);
  return operation("urem", a, b);
}

Term operator&(const Term& a, const Term& b) {
  return operation("and", a, b);
}

Term operator|(const Term& a, const Term& b) {
  return operation("or", a, b);
}

Term operator^(const Term& a, const Term& b) {
  return operation("xor", a, b);
}

Term operator-(const Term& x) {
  return x.is_float() ? x.writer->emit(x.form, formatted("fneg {}", x)) : like(x, 0) - x;
}

Term operator+(const Term& a, double b) {
  return a + like(a, b);
}

Term operator-(const Term& a, double b) {
  return a - like(a, b);
}

Term operator-(double a, const Term& b) {
  return like(b, a) - b;
}

Term operator*(const Term& a, double b) {
  return a * like(a, b);
}

Term operator/(double a, const Term& b) {
  return like(b, a) / b;
}

Term operator&(const Term& a, int64_t b) {
  return a & same_integer(a, b);
}

Term operator<<(const Term& a, int b) {
  return operation("shl", a, like(a, b));
}

Term operator>>(const Term& a, int b) {
  return operation("lshr", a, like(a, b));
}

Term compare(std::string_view predicate, const Term& a, const Term& b) {
  AZL_ASSERT(a.form == b.form);
  const std::string_view name = a.is_float() ? "fcmp" : "icmp";
  return a.writer->emit(a.as(kTruth), formatted("{} {} {}, {}", name, predicate, a, b.name));
}

Term compare(std::string_view predicate, const Term& a, double b) {
  return compare(predicate, a, like(a, b));
}

Term operator<(const Term& a, const Term& b) {
  if (a.number && b.number) return integer(*a.writer, {kTruth}, *a.number < *b.number ? 1 : 0);
  return compare(a.is_float() ? "olt" : "slt", a, b);
}

Term operator<(const Term& a, double b) {
  return a < like(a, b);
}

Term operator>(const Term& a, double b) {
  return like(a, b) < a;
}

Term select(const Term& condition, const Term& if_true, const Term& if_false) {
  if (condition.number) return *condition.number != 0 ? if_true : if_false;
  return condition.writer->emit(if_true.form,
                                formatted("select {}, {}, {}", condition, if_true, if_false));
}

Term converted(std::string_view name, const Term& x, Element element) {
  if (x.form.element == element) return x;
  Term result = x.writer->emit(x.as(element), formatted("{} {} to {}", name, x, x.as(element)));
  result.is_uniform = x.is_uniform;
  return result;
}

Term bits_of(const Term& x) {
  return converted("bitcast", x, integer_element(x.bits()));
}

Term floats_of(const Term& x) {
  return converted("bitcast", x, {Element::Kind::kFloat, x.bits()});
}

// From version 19, LLVM's parser declares intrinsics by itself.
Term intrinsic(std::string_view name, std::initializer_list<Term> arguments,
               std::optional<Form> result) {
  const Term& first = *arguments.begin();
  const Form form = result.value_or(first.form);
  return first.writer->emit(form,
                            formatted("call {} @llvm.{}({})", form, name, joined(arguments, ", ")));
}

Term pick_lanes(const Term& a, const Term& b, const std::vector<int>& picks) {
  if (picks == counting_from(0, a.lanes())) return a;
  const int lanes = static_cast<int>(picks.size());
  return a.writer->emit(
      {a.form.element, lanes},
      formatted("shufflevector {}, {}, <{} x i32> <i32 {}>", a, b, lanes, joined(picks, ", i32 ")));
}

Term lanes_of(const Term& x, int first, int count) {
  std::vector<int> picks = counting_from(first, count);
  for (int& pick : picks) pick = std::min(pick, x.lanes());
  return pick_lanes(x, like(x, 0), picks);
}

Term join(std::vector<Term> parts) {
  const int total = parts[0].lanes() * static_cast<int>(parts.size());
  while (parts.size() > 1) {
    std::vector<Term> pairs;
    for (size_t i = 0; i < parts.size(); i += 2) {
      const Term second = i + 1 < parts.size() ? parts[i + 1] : like(parts[i], 0);
      pairs.push_back(pick_lanes(parts[i], second, counting_from(0, 2 * second.lanes())));
    }
    parts = std::move(pairs);
  }
  return lanes_of(parts[0], 0, total);
}

Term splat(const Term& scalar, int lanes) {
  const Form single = {scalar.form.element, 1};
  const Term first =
      scalar.writer->emit(single, formatted("insertelement {} poison, {}, i32 0", single, scalar));
  Term result = pick_lanes(first, first, std::vector<int>(lanes, 0));
  result.is_uniform = true;
  return result;
}

}  // namespace azl::jit
