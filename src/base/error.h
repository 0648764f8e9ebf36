// The one exception type. It is caught at the C ABI and in worker threads.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace azl {

enum class ErrorCode : uint8_t {
  kInvalidArgument,  // The caller's inputs or options are wrong.
  kFileAccess,       // A file is missing, or cannot be read or written.
  kInvalidFile,      // The bytes are not in the expected format.
  kInvalidModel,     // The model parses but breaks the rules of ONNX.
  kUnsupported,      // The model is valid but needs something that Azolla lacks.
  kRunFailed,        // A node cannot work on the values that it was given.
  kOutOfMemory,
  kCancelled,
  kInternal,  // A bug in Azolla.
};

class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  void set_code(ErrorCode code) { code_ = code; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Puts the node at fault in front of the message. Only the first, innermost call has an effect.
  void locate(std::string_view where);

 private:
  ErrorCode code_;
  bool located_ = false;
  std::string message_;
};

[[noreturn]] void throw_error(ErrorCode code, std::string message);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, std::string_view pattern, const Args&... args) {
  throw_error(code, formatted(pattern, args...));
}

// A fault of the node at hand. The importer or the executor adds the node's name, and the executor
// turns the code into kRunFailed.
template <class... Args>
[[noreturn]] void fail(std::string_view pattern, const Args&... args) {
  throw_error(ErrorCode::kInvalidModel, formatted(pattern, args...));
}

// States an invariant of Azolla's own code. Checked in every build; throws, never aborts.
#define AZL_ASSERT(condition) \
  ((condition) ? void() : ::azl::assertion_failed(#condition, __FILE__, __LINE__))

[[noreturn]] void assertion_failed(const char* condition, std::string_view file, int line);

// The exception being handled as an Error. Call it only inside a catch block.
Error current_error();

}  // namespace azl
