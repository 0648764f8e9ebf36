#include "cpu/ops/cache.h"

#include <algorithm>

namespace azl::cpu {
namespace {

constexpr int64_t kBytesPerTask = 1 << 16;

// One step's operands. Heads are counted through the whole batch, and the past and the cache may
// both have spare rows.
class CacheUpdate {
 public:
  CacheUpdate(const KernelCall& call, int64_t past_length, int64_t length)
      : call_(call), past_length_(past_length), length_(length) {
    for (const int64_t kept : IntSpan(kept_, rows_.dim(0))) {
      if (kept < 0 || kept > past_length || kept + rows_.dim(2) > length) {
        fail("cannot keep {} of {} past rows and add {} in a cache of {}", kept, past_length,
             rows_.dim(2), length);
      }
    }
  }

  void write_copy(const TensorView& cache) const {
    for_heads(length_, [&](int64_t head) {
      std::byte* next =
          std::copy(row(past_, head, 0), row(past_, head, kept(head)), row(cache, head, 0));
      next = std::copy(row(rows_, head, 0), row(rows_, head, rows_.dim(2)), next);
      std::fill(next, row(cache, head, length_), std::byte{0});
    });
  }

  bool fits_in_place() const {
    if (length_ > past_.dim(2)) return false;
    for (int64_t head = 0; head < heads_; ++head) {
      const int64_t end = std::min(kept(head) + rows_.dim(2), past_length_);
      const auto is_used = [](std::byte byte) { return byte != std::byte{0}; };
      if (std::any_of(row(past_, head, kept(head)), row(past_, head, end), is_used)) return false;
    }
    return true;
  }

  void write_in_place() const {
    for_heads(rows_.dim(2), [&](int64_t head) {
      if (length_ > past_length_) {
        std::fill(row(past_, head, past_length_), row(past_, head, length_), std::byte{0});
      }
      std::copy(row(rows_, head, 0), row(rows_, head, rows_.dim(2)), row(past_, head, kept(head)));
    });
  }

 private:
  int64_t kept(int64_t head) const { return kept_[head / rows_.dim(1)]; }

  std::byte* row(const TensorView& view, int64_t head, int64_t index) const {
    return view.as<std::byte>() + (head * view.dim(2) + index) * row_bytes_;
  }

  void for_heads(int64_t rows_of_work, FunctionRef<void(int64_t)> body) const {
    const int64_t grain = kBytesPerTask / (rows_of_work * row_bytes_ + 1);
    call_.threads().for_ranges(heads_, grain, [&](int64_t begin, int64_t end) {
      for (int64_t head = begin; head < end; ++head) body(head);
    });
  }

  const KernelCall& call_;
  const TensorView& past_ = call_.input(0);
  const TensorView& rows_ = call_.input(1);
  const int64_t* kept_ = call_.input(2).as<int64_t>();
  int64_t heads_ = rows_.dim(0) * rows_.dim(1);
  int64_t row_bytes_ = byte_size(rows_.dtype, rows_.dim(3));
  int64_t past_length_;
  int64_t length_;
};

}  // namespace

KernelPointer make_append_to_cache(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    CacheUpdate(call, call.input(0).dim(2), call.output().dim(2)).write_copy(call.output());
  });
}

KernelPointer make_grow_cache(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    const TensorView& buffer = call.input(0);
    const int64_t length = call.parameter(0);
    const int64_t past_length = call.parameter(1);
    const CacheUpdate update(call, past_length, length);
    if (update.fits_in_place()) {
      call.set_output(0, call.input_datum(0));
      update.write_in_place();
      return;
    }
    Ints dims(buffer.dims.begin(), buffer.dims.end());
    if (length > dims[2]) dims[2] = length + length / 2 + 16;
    update.write_copy(call.allocate_output(0, dims));
  });
}

}  // namespace azl::cpu
