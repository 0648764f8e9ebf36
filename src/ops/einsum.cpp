#include "ops/einsum.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"

namespace azl {
namespace {

// One for each axis. A letter is its own code, and the axes of an ellipsis count up to -1.
using Labels = Ints;

constexpr std::string_view kEllipsis = "...";

struct Term {
  Value value;
  Labels labels;
};

int position(const Labels& labels, int64_t label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

bool contains(const Labels& labels, int64_t label) {
  return position(labels, label) < std::ssize(labels);
}

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

Labels chained(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// ---- The equation ----

Labels parse_letters(std::string_view text) {
  for (const char letter : text) {
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) {
      fail("the equation has \"{}\" where there should be only letters", text);
    }
  }
  return Labels(text.begin(), text.end());
}

Labels parse_labels(std::string_view text, int64_t ellipsis_rank) {
  const size_t dots = text.find(kEllipsis);
  if (dots == std::string_view::npos) return parse_letters(text);
  Labels hidden;
  for (int64_t label = -ellipsis_rank; label < 0; ++label) hidden.push_back(label);
  return chained({parse_letters(text.substr(0, dots)), hidden,
                  parse_letters(text.substr(dots + kEllipsis.size()))});
}

std::vector<Term> parse_terms(std::string_view text, const Values& operands) {
  const int64_t count = std::ranges::count(text, ',') + 1;
  if (count != std::ssize(operands)) {
    fail("the equation has {} terms, but there are {} inputs", count, operands.size());
  }
  std::vector<Term> terms;
  for (const Value operand : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), term.size() + 1));
    Labels labels = parse_labels(term, operand.rank() - std::ssize(parse_labels(term, 0)));
    if (std::ssize(labels) != operand.rank()) {
      fail("the term \"{}\" does not fit the input {}", term, operand);
    }
    terms.push_back({operand, std::move(labels)});
  }
  return terms;
}

// `used` is every label of every term, sorted.
Labels implicit_output(const Labels& used) {
  Labels output;
  for (const int64_t label : used) {
    if (contains(output, label)) continue;
    if (label < 0 || std::ranges::equal_range(used, label).size() == 1) output.push_back(label);
  }
  return output;
}

Labels explicit_output(std::string_view text, const Labels& used) {
  const Labels output = parse_labels(text, used.empty() ? 0 : -used.front());
  for (int axis = 0; axis < std::ssize(output); ++axis) {
    const char letter = static_cast<char>(output[axis]);
    if (!contains(used, output[axis])) fail("the output's axis '{}' is in no input", letter);
    if (position(output, output[axis]) != axis) fail("the output has the axis '{}' twice", letter);
  }
  return output;
}

// ---- The contraction ----

Value arranged(const Term& term, const Labels& order) {
  Ints permutation;
  for (const int64_t label : order) permutation.push_back(position(term.labels, label));
  return transpose(term.value, std::move(permutation));
}

Shape sizes_of(const Term& term, const Labels& labels) {
  Shape sizes;
  for (const int64_t label : labels) sizes.push_back(term.value.dim(position(term.labels, label)));
  return sizes;
}

// Leaves one axis for each label.
Term take_diagonals(Term term) {
  for (int second = term.value.rank() - 1; second > 0; --second) {
    const int first = position(term.labels, term.labels[second]);
    if (first == second) continue;
    const Dim size = term.value.dim(first);
    term.value.graph().require_equal(size, term.value.dim(second),
                                     "{} has no diagonal along its axes of sizes {} and {}",
                                     term.value, size, term.value.dim(second));
    const Value squares = merge_axes(move_axis(term.value, second, first + 1), first, first + 2);
    term.value = slice(squares, first, 0, size, size + 1);
    term.labels.erase(term.labels.begin() + second);
    second = term.value.rank();
  }
  return term;
}

Term sum_all_but(const Term& term, const Labels& kept) {
  Ints axes;
  for (const int64_t label : without(term.labels, kept)) {
    axes.push_back(position(term.labels, label));
  }
  if (axes.empty()) return term;
  return {squeeze(reduce(Reduction::kSum, term.value, axes), axes), among(term.labels, kept)};
}

// The term's axes as in `order`, with size 1 for the labels that it lacks.
Value spread(const Term& term, const Labels& order) {
  Ints missing;
  for (const int64_t label : without(order, term.labels)) missing.push_back(position(order, label));
  return unsqueeze(arranged(term, among(order, term.labels)), missing);
}

// The term as [batch..., rows, columns], where its labels `summed` have the sizes `inner`.
Value as_matrices(const Term& term, const Labels& batch, const Labels& rows, const Labels& columns,
                  const Labels& summed, const Shape& inner) {
  Shape shape = term.value.shape();
  for (size_t i = 0; i < summed.size(); ++i) shape[position(term.labels, summed[i])] = inner[i];
  const Term whole = {broadcast_to(term.value, shape), term.labels};
  Shape matrices = sizes_of(whole, batch);
  matrices.push_back(product(sizes_of(whole, rows)));
  matrices.push_back(product(sizes_of(whole, columns)));
  return reshape(arranged(whole, chained({batch, rows, columns})), matrices);
}

// Sums over the labels that the two share and that are not `needed`.
Term contract(const Term& a, const Term& b, const Labels& needed) {
  const Labels shared = among(a.labels, b.labels);
  const Labels summed = without(shared, needed);
  if (summed.empty()) {
    const Labels order = chained({a.labels, without(b.labels, shared)});
    return {spread(a, order) * spread(b, order), order};
  }
  const Labels batch = among(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Shape inner = a.value.graph().broadcast(sizes_of(a, summed), sizes_of(b, summed));
  const Value result = matmul(as_matrices(a, batch, rows, summed, summed, inner),
                              as_matrices(b, batch, summed, columns, summed, inner));
  Shape shape(result.shape().begin(), result.shape().end() - 2);
  for (const Dim& size : sizes_of(a, rows)) shape.push_back(size);
  for (const Dim& size : sizes_of(b, columns)) shape.push_back(size);
  return {reshape(result, shape), chained({batch, rows, columns})};
}

Value contract_all(const std::vector<Term>& terms, const Labels& output) {
  // needed[i] has the labels of the output and of the terms after i.
  std::vector<Labels> needed(terms.size(), output);
  for (size_t i = terms.size() - 1; i > 0; --i) {
    needed[i - 1] = chained({needed[i], without(terms[i].labels, needed[i])});
  }
  Term result = sum_all_but(terms.front(), needed.front());
  for (size_t i = 1; i < terms.size(); ++i) {
    result =
        contract(result, sum_all_but(terms[i], chained({needed[i], result.labels})), needed[i]);
  }
  return arranged(result, output);
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  std::vector<Term> terms = parse_terms(text.substr(0, arrow), operands);

  Labels used;
  for (const Term& term : terms) used.insert(used.end(), term.labels.begin(), term.labels.end());
  std::ranges::sort(used);
  const Labels output = arrow == std::string_view::npos
                            ? implicit_output(used)
                            : explicit_output(text.substr(arrow + 2), used);

  // Narrow floats are rounded once, at the end.
  const DType dtype = operands.front().dtype();
  for (Term& term : terms) {
    if (term.value.dtype() != dtype || !is_numeric(dtype)) {
      fail("cannot sum over {} and {}", operands.front(), term.value);
    }
    term = take_diagonals(std::move(term));
    if (is_float(dtype)) term.value = cast(term.value, compute_type(dtype));
  }
  return cast(contract_all(terms, output), dtype);
}

}  // namespace azl
