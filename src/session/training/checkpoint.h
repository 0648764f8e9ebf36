// Checkpoint files: safetensors with a version and a checksum. docs/training.md defines the format,
// and every later release must read what this one writes.
#pragma once

#include <string>

#include "formats/safetensors.h"
#include "session/training/options.h"

namespace azl::training {

// Without the entries that say what the file is: its format, its version and its checksum.
using Checkpoint = Safetensors;

// Throws kInvalidFile if the file is damaged, is no checkpoint, or is from a later release.
Checkpoint read_checkpoint(const std::string& path);

// Atomic.
void write_checkpoint(const std::string& path, Checkpoint checkpoint);

// Sixteen hexadecimal digits that depend on all of the metadata and the tensors.
std::string digest(const Safetensors& contents);

// All that a trainer counts and has been told.
struct Progress {
  UpdateSettings settings;
  int64_t steps = 0;        // Updates so far.
  int64_t accumulated = 0;  // Batches whose gradients wait for the next.
  uint64_t seed = 0;
  uint64_t batches = 0;  // Trained on so far. With the seed, it decides all random values.
};

void write_progress(Progress progress, Checkpoint& checkpoint);
Progress read_progress(const Checkpoint& checkpoint);

// Throws if there is none.
const std::string& entry_of(const Checkpoint& checkpoint, std::string_view key);

}  // namespace azl::training
