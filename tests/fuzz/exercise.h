// What the fuzzer does with one input, and the replay of its findings does again.
#pragma once

#include <string_view>

namespace azl::fuzz {

// Reads `bytes` as a .npy file, a model or a test folder's .pb file. A model is also compiled, with
// and without optimisation, and run on small inputs under a memory limit and a time limit.
// Refusing bad input is right, so only an error of code kInternal comes out.
void exercise(std::string_view bytes);

}  // namespace azl::fuzz
