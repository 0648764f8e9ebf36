// Gets the machine code for a plan: from memory, from a folder, or from the compiler.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/executable_memory.h"
#include "jit/plan.h"
#include "jit/target.h"
#include "runtime/executable.h"

namespace azl::jit {

// Opens the compiler's library. Throws kUnsupported with the reason if that fails.
std::string compiler_name();

class Code {
 public:
  explicit Code(std::string_view image);

  Entry entry() const { return entry_; }

 private:
  ExecutableMemory memory_;
  Entry entry_;
};

struct CodeOptions {
  // Where code that is compiled ahead of time lies. Empty for the session's code cache.
  std::string folder;

  // All code is compiled for these as well, into that folder. Any failure is then an error.
  std::vector<const Target*> ahead_of_time;
};

// One serves one session, from any number of threads.
class CodeStore {
 public:
  struct Result {
    std::shared_ptr<const Code> code;
    Shape sizes;          // For the frame's slots after the plan's own.
    std::string failure;  // Why there is no code.
  };

  explicit CodeStore(CodeOptions options) : options_(std::move(options)) {}

  Result find_or_compile(const Plan& plan, const CompileContext& context) const;

  bool compiles_ahead_of_time() const { return !options_.ahead_of_time.empty(); }

 private:
  struct Record {
    std::mutex mutex;
    bool is_settled = false;
    std::shared_ptr<const Code> code;
    std::string failure;
  };

  Result load(const Plan& plan, const Target& target, bool may_compile,
              const std::string& cache_folder) const;
  void write_ahead_of_time(const Plan& plan, const std::string& cache_folder) const;
  Record& record_for(const std::string& key) const;

  CodeOptions options_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, Record> records_;
};

}  // namespace azl::jit
