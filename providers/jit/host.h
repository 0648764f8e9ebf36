// What generated code and the library agree on.
//
// Code has one argument: a *frame* of 64-bit slots, which hold addresses and sizes. It names no
// symbol. What it does not do itself, it calls through the table that the first slot points to.
#pragma once

#include <cstdint>
#include <exception>

#include "base/threads.h"

namespace azl::jit {

enum FixedSlot : int {
  kHostSlot,
  kInvocationSlot,
  kFixedSlotCount,
};

// What code returns.
enum Status : int64_t {
  kDone,
  kHostFailed,
  kFirstBadPick,  // Plus the slot of the Pick whose index was out of range.
};

using Entry = int64_t (*)(int64_t* frame);

// Works on a range of a nest's elements.
using NestFunction = void (*)(int64_t* frame, int64_t begin, int64_t end);

// No exception may pass through generated code, so those that can fail return a Status.
struct Host {
  // A row of the scalar table on compute types, by the CPU's own loop. Only a power's exponent may
  // be of another type, or be uniform: one value for all.
  void (*apply)(int64_t function, int64_t dtype, const void* first, int64_t second_dtype,
                const void* second, int64_t second_is_uniform, void* result, int64_t count);

  void (*convert)(int64_t from, const void* source, int64_t to, void* target, int64_t count,
                  int64_t saturate, int64_t rounding);

  int64_t (*run_in_parallel)(int64_t* frame, NestFunction nest, int64_t count, int64_t grain);
  int64_t (*multiply)(int64_t* frame, int64_t product);
  int64_t (*run_tiles)(int64_t* frame, int64_t nest);
};

// One use of generated code.
class Invocation {
 public:
  // Fills the fixed slots.
  Invocation(int64_t* frame, const Threads& threads);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  virtual ~Invocation() = default;

  // Throws what the host's functions threw.
  int64_t run(Entry entry);

 protected:
  // Computes one of a loop's products.
  virtual void multiply(int64_t /*product*/) {}

  // Runs one of a loop's nests in the CPU's tiles.
  virtual void run_tiles(int64_t /*nest*/) {}

 private:
  template <class Work>
  static int64_t guarded(int64_t* frame, const Work& work);

  static const Host kHost;

  int64_t* frame_;
  const Threads* threads_;
  std::exception_ptr failure_;
};

inline int64_t to_slot(const void* address) {
  return reinterpret_cast<intptr_t>(address);
}

template <class T = std::byte>
T* from_slot(int64_t slot) {
  return reinterpret_cast<T*>(slot);
}

}  // namespace azl::jit
