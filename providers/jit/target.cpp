#include "jit/target.h"

#include "base/error.h"

namespace azl::jit {
namespace {

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
constexpr const char* kArm = "aarch64-unknown-linux-gnu";

// The features are those that `isa_usable` asks the processor for.
constexpr Target kTargets[] = {
    {.isa = Isa::kNeon,
     .triple = kArm,
     .features = "+neon,+reserve-x18",
     .vector_bytes = 16,
     .has_float16 = true},
    {.isa = Isa::kAvx512,
     .triple = kX86,
     .features = "+avx2,+fma,+bmi2,+f16c,+avx512f,+avx512vl,+avx512dq,+avx512bw,+evex512",
     .vector_bytes = 64,
     .least_masked_bytes = 1,
     .has_float16 = true},
    {.isa = Isa::kAvx2,
     .triple = kX86,
     .features = "+avx2,+fma,+bmi2,+f16c",
     .vector_bytes = 32,
     .least_masked_bytes = 4,
     .has_float16 = true},
    {.isa = Isa::kSse4, .triple = kX86, .features = "+sse4.2", .vector_bytes = 16},
#ifdef __x86_64__
    {.isa = Isa::kBaseline,
     .triple = kX86,
     .features = "+sse2",
     .vector_bytes = 16,
     .can_round = false},
#endif
};

}  // namespace

std::vector<const Target*> usable_targets() {
  std::vector<const Target*> usable;
  for (const Target& target : kTargets) {
    if (isa_usable(target.isa)) usable.push_back(&target);
  }
  return usable;
}

const Target& target_named(std::string_view name) {
  std::vector<Isa> known;
  for (const Target& target : kTargets) {
    if (to_string(target.isa) == name) return target;
    known.push_back(target.isa);
  }
  fail(ErrorCode::kInvalidArgument, "there is no instruction set \"{}\"; there are: {}", name,
       joined(known, ", "));
}

}  // namespace azl::jit
