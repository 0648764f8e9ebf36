// The innermost axis makes *rows*. A function works through its range of elements in *runs*: some
// whole rows along the next axis, or part of one row. Only the start of a run takes divisions.
//
// A row is done in blocks of up to four registers, whose chains of dependent instructions overlap.
// Short rows of static size share a block. What is left of a row is one narrower block where its
// size is static, and otherwise masked blocks of one register.
#include "jit/codegen/nest.h"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "jit/codegen/blocks.h"
#include "jit/codegen/scalars.h"

namespace azl::jit {
namespace {

constexpr int kMostLanes = 64;

// In the units of `cost_of`: moving an element through memory, a task worth a thread, and a chain
// that is too long for the processor to overlap with the next by itself.
constexpr int64_t kTrafficCost = 2;
constexpr int64_t kTaskCost = 48 * 1024;
constexpr int64_t kLongChainCost = 5;

// Static rows up to this long are never cut between threads.
constexpr int64_t kLongestWholeRow = 4096;

// How a nest is cut up.
struct Blocking {
  int register_lanes = 1;
  int block_lanes = 1;
  int block_rows = 1;
  bool has_whole_rows = false;
  Dim unit;           // Ranges begin at multiples of this many elements,
  int64_t grain = 1;  // and are worth a thread from this many.
};

const Nest::Output* reduction_of(const Nest& nest) {
  const auto found = std::ranges::find_if(
      nest.outputs, [](const Nest::Output& output) { return output.combine.has_value(); });
  return found != nest.outputs.end() ? &*found : nullptr;
}

bool is_reduced(const Nest& nest, size_t axis) {
  const Nest::Output* reduction = reduction_of(nest);
  return reduction != nullptr && reduction->place.strides[axis].is(0);
}

int working_bytes(DType dtype) {
  return std::max(bit_width(dtype) / 8, is_float(dtype) ? 4 : 1);
}

// How many rows share a block. Rows that are not whole registers must be cheap to load together.
int rows_in_block(const Nest& nest, const Blocking& blocking) {
  const size_t middle = nest.shape.size() - 2;
  const Dim& width = nest.shape.back();
  if (!width.is_static() || is_reduced(nest, middle)) return 1;
  const int64_t fitting =
      std::min(blocking.block_lanes / width.value(), nest.shape[middle].highest());
  if (fitting < 2) return 1;
  const Block block = {static_cast<int>(std::bit_floor(static_cast<uint64_t>(fitting))),
                       static_cast<int>(width.value())};
  const auto is_cheap = [&](const Nest::Input& input) {
    return input.literal ||
           is_compact(input.place.strides[middle], input.place.strides.back(), block);
  };
  const bool is_aligned = block.width % blocking.register_lanes == 0;
  return is_aligned || std::ranges::all_of(nest.inputs, is_cheap) ? block.rows : 1;
}

Blocking choose_blocking(const Nest& nest, const Target& target) {
  int widest = 1;
  int64_t cost = 0;
  for (const Nest::Input& input : nest.inputs) {
    widest = std::max(widest, working_bytes(input.place.dtype));
  }
  for (const Region::Instruction& instruction : nest.instructions) {
    widest = std::max(widest, working_bytes(instruction.dtype));
    cost += cost_of(instruction);
  }
  const bool is_long = cost >= kLongChainCost || reduction_of(nest) != nullptr;
  const bool is_serial = std::ranges::any_of(nest.instructions, goes_lane_by_lane);
  const int registers = is_serial ? 1 : is_long ? 4 : 2;

  Blocking blocking;
  blocking.register_lanes = std::min(target.vector_bytes / widest, is_serial ? 8 : kMostLanes);
  blocking.block_lanes = std::min(blocking.register_lanes * registers, kMostLanes);
  blocking.block_rows = rows_in_block(nest, blocking);
  blocking.grain = ceil_div(kTaskCost, cost + kTrafficCost);

  const Dim& width = nest.shape.back();
  blocking.has_whole_rows = width.is_static() && width.value() <= kLongestWholeRow;
  blocking.unit = blocking.has_whole_rows ? width * blocking.block_rows : Dim(kMostLanes);
  // One thread gathers all that goes into a result.
  for (size_t axis = nest.shape.size(); axis-- > 0;) {
    if (!is_reduced(nest, axis)) continue;
    blocking.has_whole_rows = true;
    blocking.unit = product(DimSpan(nest.shape).subspan(axis)) * blocking.block_rows;
  }
  return blocking;
}

Term identity_of(ScalarFunction combine, Writer& writer, Form form, DType dtype) {
  const bool is_minimum = combine == ScalarFunction::kMinimum;
  if (!is_minimum && combine != ScalarFunction::kMaximum) {
    const bool is_product = combine == ScalarFunction::kMultiply;
    return is_float(dtype) ? real(writer, form, is_product ? 1 : -0.0)
                           : integer(writer, form, is_product ? 1 : 0);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(dtype)) return real(writer, form, is_minimum ? kInfinity : -kInfinity);
  const int64_t highest = is_signed_integer(dtype) ? INT64_MAX >> (64 - bit_width(dtype)) : -1;
  return integer(writer, form, is_minimum ? highest : ~highest);
}

class NestWriter {
 public:
  NestWriter(const Nest& nest, const Blocking& blocking, Writer& writer)
      : nest_(nest),
        blocking_(blocking),
        writer_(writer),
        middle_(nest.shape.size() - 2),
        reduction_(reduction_of(nest)),
        reduces_rows_(is_reduced(nest, middle_ + 1)) {}

  // The range is not empty.
  void write_range(const Term& begin, const Term& end) {
    const bool is_one_run = middle_ == 0 && (blocking_.has_whole_rows || nest_.shape[0].is(1));
    if (is_one_run) {
      write_run(begin, end);
      return;
    }
    const Term position = writer_.variable({kInt64});
    writer_.store(begin, position);
    writer_.repeat([&] {
      const Term next = write_run(writer_.load({kInt64}, position), end);
      writer_.store(next, position);
      return next < end;
    });
  }

 private:
  struct Run {
    std::vector<Access> inputs;  // That of a literal has no address.
    std::vector<Access> outputs;
    std::vector<Term> coordinates;  // Of its first element.
    Term rows;
    Term length;
  };

  static Term smaller(const Term& a, const Term& b) { return select(b < a, b, a); }

  std::vector<Term> coordinates_of(Term position) {
    std::vector<Term> coordinates(nest_.shape.size(), writer_.index(0));
    const size_t outermost = nest_.shape[0].is(1) ? 1 : 0;
    for (size_t axis = middle_ + 1; axis > outermost; --axis) {
      const Term size = writer_.size(nest_.shape[axis]);
      coordinates[axis] = position % size;
      position = position / size;
    }
    coordinates[outermost] = position;
    if (blocking_.has_whole_rows) coordinates.back() = writer_.index(0);
    return coordinates;
  }

  Access access_at(const Place& place, const std::vector<Term>& coordinates) {
    const Element element = stored_element(place.dtype);
    Term offset = writer_.index(0);
    for (size_t axis = 0; axis < coordinates.size(); ++axis) {
      if (coordinates[axis].number == 0) continue;
      offset = offset + coordinates[axis] * writer_.size(place.strides[axis]);
    }
    return {element, writer_.advanced(address_of(place, writer_), element, offset),
            place.strides[middle_], place.strides.back()};
  }

  void measure(Run& run, const Term& left) {
    const Term width = writer_.size(nest_.shape.back());
    const Term one = writer_.index(1);
    if (nest_.shape[middle_].is(1)) {
      run.rows = one;
      run.length = blocking_.has_whole_rows ? width : left;
      return;
    }
    const Term rows_ahead = writer_.size(nest_.shape[middle_]) - run.coordinates[middle_];
    run.rows = smaller(left / width, rows_ahead);
    run.length = width;
    if (blocking_.has_whole_rows) return;
    run.length = smaller(width - run.coordinates.back(), left);
    run.rows = select(run.length < width, one, run.rows);
  }

  // Gives the position after it.
  Term write_run(const Term& position, const Term& end) {
    Run run{.coordinates = coordinates_of(position)};
    for (const Nest::Input& input : nest_.inputs) {
      run.inputs.push_back(input.literal ? Access() : access_at(input.place, run.coordinates));
    }
    for (const Nest::Output& output : nest_.outputs) {
      run.outputs.push_back(access_at(output.place, run.coordinates));
    }
    measure(run, end - position);

    const int shared = blocking_.block_rows;
    Term first_single = writer_.index(0);
    if (shared > 1) {
      const Dim& height = nest_.shape[middle_];
      const bool is_even = height.is_static() && height.value() % shared == 0;
      first_single = is_even ? run.rows : run.rows - run.rows % writer_.index(shared);
      writer_.count(writer_.index(0), first_single, shared,
                    [&](const Term& row) { write_shared_rows(run, row); });
      if (is_even) return position + run.rows * run.length;
    }
    writer_.count(first_single, run.rows, 1, [&](const Term& row) { write_row(run, row); });
    return position + run.rows * run.length;
  }

  void write_shared_rows(const Run& run, const Term& row) {
    const Block block = {blocking_.block_rows, static_cast<int>(*run.length.number)};
    const Term values = write_block(run, row, writer_.index(0), block);
    if (reduces_rows_) gather(run, row, writer_.index(0), folded(values, block), {block.rows, 1});
  }

  void write_row(const Run& run, const Term& row) {
    const Term zero = writer_.index(0);
    const Term rest = run.length % writer_.index(blocking_.block_lanes);
    const Term whole = run.length - rest;
    std::vector<Term> totals;
    const auto write_part = [&](const Term& begin, const Term& end, int width, bool is_masked) {
      if (begin.number && begin.number == end.number) return;
      const Term total = write_stretch(run, row, begin, end, width, is_masked);
      if (reduces_rows_) totals.push_back(total);
    };
    write_part(zero, whole, blocking_.block_lanes, /*is_masked=*/false);
    write_part(whole, run.length, static_cast<int>(rest.number.value_or(blocking_.register_lanes)),
               /*is_masked=*/!rest.number);
    if (!reduces_rows_) return;
    gather(run, row, zero, totals.size() == 1 ? totals[0] : combined(totals[0], totals[1]), {1, 1});
  }

  // Some columns of a row, in blocks of one width. Gives their total, where rows are reduced.
  Term write_stretch(const Run& run, const Term& row, const Term& begin, const Term& end, int width,
                     bool is_masked) {
    const Block whole = {1, width};
    const Term start = reduces_rows_ ? identity(whole.lanes()) : Term();
    const Term total = reduces_rows_ ? writer_.variable(start.form) : Term();
    if (reduces_rows_) writer_.store(start, total);
    writer_.count(begin, end, width, [&](const Term& column) {
      Block block = whole;
      if (is_masked) block.active = smaller(end - column, writer_.index(width));
      Term values = write_block(run, row, column, block);
      if (!reduces_rows_) return;
      if (is_masked) values = select(active_lanes(block), values, start);
      writer_.store(combined(writer_.load(start.form, total), values), total);
    });
    return reduces_rows_ ? folded(writer_.load(start.form, total), whole) : Term();
  }

  // Every load comes before every store, so an output may take an input's memory. Gives the values
  // that remain to be reduced along the rows.
  Term write_block(const Run& run, const Term& row, const Term& column, const Block& block) {
    std::vector<Vector> values;
    for (size_t i = 0; i < nest_.inputs.size(); ++i) {
      const Nest::Input& input = nest_.inputs[i];
      values.push_back(input.literal
                           ? literal_vector(writer_, *input.literal, block.lanes())
                           : from_stored(load_block(run.inputs[i].moved(row, column), block),
                                         input.place.dtype));
    }
    for (const Region::Instruction& instruction : nest_.instructions) {
      values.push_back(compute(instruction, values));
    }
    for (size_t i = 0; i < nest_.outputs.size(); ++i) {
      const Nest::Output& output = nest_.outputs[i];
      if (output.combine) continue;
      store_block(to_stored(values[output.value]), run.outputs[i].moved(row, column), block);
    }
    if (reduction_ == nullptr) return {};
    if (!reduces_rows_) gather(run, row, column, values[reduction_->value].term, block);
    return values[reduction_->value].term;
  }

  // ---- The reduction ----

  Term identity(int lanes) {
    const DType dtype = reduction_->place.dtype;
    return identity_of(*reduction_->combine, writer_, {stored_element(dtype), lanes}, dtype);
  }

  Term combined(const Term& a, const Term& b) {
    const Vector operands[] = {{a, reduction_->place.dtype}, {b, reduction_->place.dtype}};
    return compute(Elementwise{*reduction_->combine}, operands).term;
  }

  // One lane for each row, by combining the halves of the rows until one column is left.
  Term folded(Term values, const Block& block) {
    for (int width = block.width; width > 1;) {
      const int half = Block{1, width}.lanes() / 2;
      std::vector<int> left;
      std::vector<int> right;
      for (int i = 0; i < block.rows * half; ++i) {
        left.push_back(i / half * width + i % half);
        right.push_back(i % half + half < width ? left.back() + half : values.lanes());
      }
      const Term padding = identity(values.lanes());
      values = combined(pick_lanes(values, padding, left), pick_lanes(values, padding, right));
      width = half;
    }
    return values;
  }

  // Adds to what earlier rows have left in the result, unless this row is the first to reach it.
  void gather(const Run& run, const Term& row, const Term& column, Term values,
              const Block& block) {
    const Access target = run.outputs[reduction_ - nest_.outputs.data()].moved(row, column);
    Term earlier = writer_.index(0);
    for (size_t axis = 0; axis <= middle_; ++axis) {
      if (!is_reduced(nest_, axis)) continue;
      earlier = earlier + run.coordinates[axis] + (axis == middle_ ? row : writer_.index(0));
    }
    if (earlier.number != 0) {
      values = select(earlier > 0, combined(load_block(target, block), values), values);
    }
    store_block(values, target, block);
  }

  const Nest& nest_;
  const Blocking& blocking_;
  Writer& writer_;
  size_t middle_;  // The axis along which a run's rows lie.
  const Nest::Output* reduction_;
  bool reduces_rows_;
};

void write_call(const std::string& name, const Term& count, const Blocking& blocking,
                Writer& caller) {
  const Term unit = caller.size(blocking.unit);
  const Term grain = (unit + caller.index(blocking.grain - 1)) / unit * unit;
  const auto alone = [&] {
    caller.statement(formatted("call void {}(ptr %frame, i64 0, {})", name, count));
    return caller.index(kDone);
  };
  const auto shared = [&] {
    return caller.call_host_for_status(
        offsetof(Host, run_in_parallel),
        {caller.frame(), caller.named({kPointer}, name), count, grain});
  };
  const Term status = caller.choose(count / caller.index(2) < grain, {kInt64}, alone, shared);
  if (status.number != kDone) caller.return_if(status > kDone, status);
}

}  // namespace

Term address_of(const Place& place, Writer& writer) {
  const Term base = writer.load({kPointer}, writer.slot_address(place.slot));
  return writer.advanced(base, stored_element(place.dtype), writer.size(place.offset));
}

void write_nest(const Nest& nest, Source& source, Writer& caller) {
  const Dim count = product(nest.shape);
  if (count.is(0)) return;
  const Nest merged = with_merged_axes(nest);
  const Blocking blocking = choose_blocking(merged, *source.target);

  Writer writer(source);
  const bool is_never_cut = count.is_static() && count.value() / 2 < blocking.grain;
  NestWriter(merged, blocking, writer)
      .write_range(is_never_cut ? writer.index(0) : writer.named({kInt64}, "%begin"),
                   is_never_cut ? writer.size(count) : writer.named({kInt64}, "%end"));
  writer.statement("ret void");
  const std::string name = formatted("@nest{}", source.nest_count++);
  writer.finish(formatted("internal void {}(ptr %frame, i64 %begin, i64 %end)", name));

  const Term elements = caller.size(count);
  caller.when(elements > 0, [&] { write_call(name, elements, blocking, caller); });
}

}  // namespace azl::jit
