// One pass counts the flags of each chunk, which tells the second where each chunk's results go.
#include <cstring>
#include <numeric>

#include "cpu/loops.h"
#include "cpu/ops/indexing/kernels.h"

namespace azl::cpu {
namespace {

constexpr int64_t kChunk = 8192;

std::vector<uint8_t> flags_of(const TensorView& x) {
  std::vector<uint8_t> flags(x.count);
  for (int64_t i = 0; i < x.count; ++i) {
    if (x.dtype == DType::kString) {
      flags[i] = x.as<StringRef>()[i].size != 0;
    } else if (x.dtype == DType::kComplex64) {
      flags[i] = x.as<float>()[2 * i] != 0 || x.as<float>()[2 * i + 1] != 0;
    } else {
      flags[i] = x.as<double>()[2 * i] != 0 || x.as<double>()[2 * i + 1] != 0;
    }
  }
  return flags;
}

int64_t count_flags(const uint8_t* flags, int64_t size) {
  constexpr int kGroup = 128;  // A loop of fixed length is one that compilers vectorise.
  int64_t total = 0;
  for (; size >= kGroup; size -= kGroup, flags += kGroup) {
    uint8_t group = 0;
    for (int i = 0; i < kGroup; ++i) group += flags[i] != 0 ? 1 : 0;
    total += group;
  }
  return total + size - std::count(flags, flags + size, 0);
}

// Writes `first` plus the position of each set flag, and at most one number more.
int64_t list_flags(const uint8_t* flags, int64_t size, int64_t first, int64_t* positions) {
  int64_t found = 0;
  for (int64_t begin = 0; begin < size; begin += 8) {
    uint64_t word = 1;
    if (begin + 8 <= size) std::memcpy(&word, flags + begin, 8);
    if (word == 0) continue;
    for (int64_t i = begin; i < std::min(size, begin + 8); ++i) {
      positions[found] = first + i;
      found += flags[i] != 0 ? 1 : 0;
    }
  }
  return found;
}

// `y` is where the first coordinate of the first flag in [begin, end) goes.
void write_coordinates(const uint8_t* flags, IntSpan dims, int64_t begin, int64_t end, int64_t* y,
                       int64_t stride) {
  const Scratch scratch((kChunk + 1) * sizeof(int64_t));
  auto* columns = scratch.as<int64_t>();
  const size_t last = dims.size() - 1;
  Odometer row(dims.first(last), begin / dims[last]);
  for (int64_t column = begin % dims[last]; begin < end; row.advance(), column = 0) {
    const int64_t size = std::min(end - begin, dims[last] - column);
    const int64_t found = list_flags(flags + begin, size, column, columns);
    for (size_t axis = 0; axis < last; ++axis) std::fill_n(y + axis * stride, found, row[axis]);
    std::copy_n(columns, found, y + last * stride);
    y += found;
    begin += size;
  }
}

void nonzero(const KernelCall& call) {
  const TensorView& x = call.input(0);
  const std::vector<uint8_t> made = x.dtype == DType::kBool ? std::vector<uint8_t>() : flags_of(x);
  const uint8_t* flags = x.dtype == DType::kBool ? x.as<uint8_t>() : made.data();
  const int64_t chunks = ceil_div(x.count, kChunk);
  const auto end_of = [&](int64_t chunk) { return std::min(x.count, (chunk + 1) * kChunk); };
  Ints starts(chunks + 1);
  call.threads().for_ranges(chunks, 32, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      starts[i + 1] = count_flags(flags + i * kChunk, end_of(i) - i * kChunk);
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const TensorView& y = call.allocate_output(0, {x.rank(), starts.back()});
  if (y.count == 0) return;
  call.threads().for_each(chunks, [&](int64_t i) {
    if (starts[i] == starts[i + 1]) return;
    write_coordinates(flags, x.dims, i * kChunk, end_of(i), y.as<int64_t>() + starts[i], y.dim(1));
  });
}

}  // namespace

KernelPointer make_nonzero(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) { nonzero(call); });
}

}  // namespace azl::cpu
