// A model's packed constants on disk, so that a later load maps them instead of making them, and
// processes share their pages. It is only a cache: one that is stale or damaged is ignored.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/threads.h"
#include "tensor/tensor.h"

namespace azl {

class PackFile {
 public:
  // Reads the file at `path`, if it is there, whole, and of this `version`.
  PackFile(std::string path, uint64_t version, const Threads& threads);

  std::optional<Tensor> find(uint64_t key);
  void add(uint64_t key, const Tensor& tensor);

  // Replaces the file with what was found and added, unless nothing was added.
  void save() const;

 private:
  void read();

  std::string path_;
  uint64_t version_;
  Threads threads_;
  std::unordered_map<uint64_t, Tensor> stored_;
  std::vector<std::pair<uint64_t, Tensor>> used_;
  bool changed_ = false;
};

}  // namespace azl
