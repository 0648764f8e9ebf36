#include "jit/codegen/blocks.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace azl::jit {
namespace {

// A load may cover this many times the elements that it is for.
constexpr int64_t kMostSpread = 2;

// Of each element from the first, if the strides that matter are static.
std::optional<Ints> offsets_of(const Dim& row_stride, const Dim& column_stride,
                               const Block& block) {
  const Dim down = block.rows > 1 ? row_stride : 0;
  const Dim across = block.width > 1 ? column_stride : 0;
  if (!down.is_static() || !across.is_static()) return std::nullopt;
  Ints offsets;
  for (int i = 0; i < block.count(); ++i) {
    offsets.push_back(i / block.width * down.value() + i % block.width * across.value());
  }
  return offsets;
}

bool is_contiguous(const Access& access, const Block& block) {
  return (block.width == 1 || access.column_stride.is(1)) &&
         (block.rows == 1 || access.row_stride.is(block.width));
}

bool takes_mask(const Access& access) {
  const int least = access.address.writer->target().least_masked_bytes;
  return access.column_stride.is(1) && least != 0 && access.element.bits >= 8 * least &&
         access.element.bits <= 64;
}

Term alignment_term(const Access& access) {
  return integer(*access.address.writer, {kInt32}, alignment_of(access.element));
}

Term column_address(const Access& access, const Term& column) {
  return access.moved(like(column, 0), column).address;
}

Access row_of(const Access& access, int row) {
  Writer& writer = *access.address.writer;
  return access.moved(writer.index(row), writer.index(0));
}

Term load_compact(const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  const Ints offsets = *offsets_of(access.row_stride, access.column_stride, block);
  const auto [lowest, highest] = std::ranges::minmax(offsets);
  if (lowest == highest) return splat(writer.load({access.element}, access.address), block.lanes());
  const auto span = static_cast<int>(highest - lowest + 1);
  const Term first = writer.advanced(access.address, access.element, writer.index(lowest));
  const Term all = writer.load({access.element, span}, first);
  std::vector<int> picks(block.lanes(), span);
  for (int i = 0; i < block.count(); ++i) picks[i] = static_cast<int>(offsets[i] - lowest);
  return pick_lanes(all, like(all, 0), picks);
}

Term load_singly(const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  Term vector = writer.named({access.element, block.lanes()}, "zeroinitializer");
  for (int i = 0; i < block.width; ++i) {
    const Term element = writer.load({access.element}, column_address(access, writer.index(i)));
    vector =
        writer.emit(vector.form, formatted("insertelement {}, {}, i32 {}", vector, element, i));
  }
  return vector;
}

// Without a mask, the elements go one by one through a buffer.
Term load_partial(const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  const Term zeros = writer.named({access.element, block.lanes()}, "zeroinitializer");
  if (takes_mask(access)) {
    return intrinsic("masked.load",
                     {access.address, alignment_term(access), active_lanes(block), zeros},
                     zeros.form);
  }
  const Term buffer = writer.variable(zeros.form);
  writer.store(zeros, buffer);
  writer.count(writer.index(0), *block.active, 1, [&](const Term& i) {
    const Term element = writer.load({access.element}, column_address(access, i));
    writer.store(element, writer.advanced(buffer, access.element, i));
  });
  return writer.load(zeros.form, buffer);
}

// The stride of a size that may be 1, and so broadcast, is known only when the code runs.
Term load_maybe_broadcast(const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  const auto with_stride = [&](int64_t stride) {
    return load_block({access.element, access.address, access.row_stride, stride}, block);
  };
  return writer.choose(
      writer.size(access.column_stride) > 0, {access.element, block.lanes()},
      [&] { return with_stride(1); }, [&] { return with_stride(0); });
}

void store_partial(const Term& vector, const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  if (takes_mask(access)) {
    writer.statement(formatted("call void @llvm.masked.store({}, {}, {}, {})", vector,
                               access.address, alignment_term(access), active_lanes(block)));
    return;
  }
  const Term buffer = writer.variable(vector.form);
  writer.store(vector, buffer);
  writer.count(writer.index(0), *block.active, 1, [&](const Term& i) {
    const Term element = writer.load({access.element}, writer.advanced(buffer, access.element, i));
    writer.store(element, column_address(access, i));
  });
}

}  // namespace

Access Access::moved(const Term& rows, const Term& columns) const {
  Writer& writer = *address.writer;
  const auto distance = [&](const Term& count, const Dim& stride) {
    return count.number == 0 ? count : count * writer.size(stride);
  };
  const Term row = writer.advanced(address, element, distance(rows, row_stride));
  return {element, writer.advanced(row, element, distance(columns, column_stride)), row_stride,
          column_stride};
}

bool is_compact(const Dim& row_stride, const Dim& column_stride, const Block& block) {
  const std::optional<Ints> offsets = offsets_of(row_stride, column_stride, block);
  if (!offsets) return false;
  const auto [lowest, highest] = std::ranges::minmax(*offsets);
  return highest - lowest < kMostSpread * block.count();
}

Term active_lanes(const Block& block) {
  Writer& writer = *block.active->writer;
  std::vector<int> numbers(block.lanes());
  std::iota(numbers.begin(), numbers.end(), 0);
  const Term positions =
      writer.named({kInt32, block.lanes()}, formatted("<i32 {}>", joined(numbers, ", i32 ")));
  return positions < splat(converted("trunc", *block.active, kInt32), block.lanes());
}

Term load_block(const Access& access, const Block& block) {
  const Dim& stride = access.column_stride;
  if (!stride.is_static() && stride.lowest() >= 0 && stride.highest() <= 1) {
    return load_maybe_broadcast(access, block);
  }
  if (block.active && !stride.is(0)) return load_partial(access, block);
  if (is_compact(access.row_stride, stride, block)) return load_compact(access, block);
  if (block.rows == 1) return load_singly(access, block);
  std::vector<Term> rows;
  for (int row = 0; row < block.rows; ++row) {
    rows.push_back(lanes_of(load_block(row_of(access, row), {1, block.width}), 0, block.width));
  }
  return lanes_of(join(rows), 0, block.lanes());
}

void store_block(const Term& vector, const Access& access, const Block& block) {
  Writer& writer = *access.address.writer;
  if (block.active) return store_partial(vector, access, block);
  if (is_contiguous(access, block)) {
    return writer.store(lanes_of(vector, 0, block.count()), access.address);
  }
  if (block.rows == 1) {
    for (int i = 0; i < block.width; ++i) {
      writer.store(lanes_of(vector, i, 1), column_address(access, writer.index(i)));
    }
    return;
  }
  for (int row = 0; row < block.rows; ++row) {
    const Block single = {1, block.width};
    store_block(lanes_of(vector, row * block.width, single.lanes()), row_of(access, row), single);
  }
}

}  // namespace azl::jit
