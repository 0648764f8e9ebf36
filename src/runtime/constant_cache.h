// The evaluated and packed constants of one model. All its programs (variants for unusual input
// shapes, branches, loop bodies) share them, so that each weight is held once.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "ir/recipe.h"

namespace azl {

class PackFile;

// An entry lasts as long as some program holds its tensor.
class ConstantCache {
 public:
  Tensor find_or_make(std::vector<RecipeOutput> sources, std::string_view format,
                      FunctionRef<Tensor()> make);

  // While a file is attached, constants are taken from it or added to it. Only one thread may
  // compile meanwhile.
  void attach(PackFile* file) { file_ = file; }

 private:
  Tensor load_or_make(const std::vector<RecipeOutput>& sources, std::string_view format,
                      FunctionRef<Tensor()> make);

  struct Entry {
    std::vector<RecipeOutput> sources;
    std::string format;
    Tensor borrowed;
    std::weak_ptr<const Storage> storage;
  };

  std::mutex mutex_;
  std::unordered_multimap<uint64_t, Entry> entries_;
  size_t next_sweep_ = 0;
  PackFile* file_ = nullptr;
  std::unordered_map<uint64_t, int> occurrences_;
};

}  // namespace azl
