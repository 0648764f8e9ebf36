// Runs a loop's code for a stretch of trips: on the whole state, or on a band of it in each thread.
#pragma once

#include <span>
#include <string>

#include "jit/loops/program.h"

namespace azl::jit {

// What one run of a loop keeps from stretch to stretch.
struct LoopState {
  Ints frame;
  Ints registers;
};

// Computes the sizes from their symbols, and puts in the frame those that the code needs.
void evaluate_sizes(const LoopProgram& program, LoopState& state);

// Makes the trips up to the frame's limit.
void make_trips(const LoopProgram& program, LoopState& state, std::span<LoopProduct::Packed> packed,
                const Threads& threads);

[[noreturn]] void blame(const Origin& origin, std::string message);

}  // namespace azl::jit
