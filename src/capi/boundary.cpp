#include "capi/boundary.h"

#include <algorithm>
#include <memory>
#include <string>

struct azl_status {
  azl_code code;
  std::string message;
};

namespace azl::capi {
namespace {

constexpr azl_code public_code(ErrorCode code) {
  return static_cast<azl_code>(code) + 1;
}
static_assert(public_code(ErrorCode::kInvalidArgument) == AZL_INVALID_ARGUMENT);
static_assert(public_code(ErrorCode::kInternal) == AZL_INTERNAL);

// Returned when there is no memory even for a status.
azl_status no_memory{AZL_OUT_OF_MEMORY, "out of memory"};

}  // namespace

azl_status* current_status() noexcept {
  try {
    const Error error = current_error();
    return new azl_status{public_code(error.code()), error.what()};
  } catch (...) {
    return &no_memory;
  }
}

void throw_status(azl_status* status) {
  const std::unique_ptr<azl_status, decltype(&azl_status_release)> owner(status,
                                                                         azl_status_release);
  throw_error(static_cast<ErrorCode>(status->code - 1), status->message);
}

void null_argument(std::string_view name) {
  fail(ErrorCode::kInvalidArgument, "{} must not be NULL", name);
}

char* new_text(std::string_view text) {
  char* copy = new char[text.size() + 1];
  *std::copy(text.begin(), text.end(), copy) = '\0';
  return copy;
}

}  // namespace azl::capi

azl_code azl_status_code(const azl_status* status) {
  return status != nullptr ? status->code : AZL_OK;
}

const char* azl_status_message(const azl_status* status) {
  return status != nullptr ? status->message.c_str() : "";
}

azl_status* azl_status_create(azl_code code, const char* message) {
  return azl::capi::guarded([&] {
    const azl_code known = code > AZL_OK && code <= AZL_INTERNAL ? code : AZL_RUN_FAILED;
    azl::throw_error(static_cast<azl::ErrorCode>(known - 1), message != nullptr ? message : "");
  });
}

void azl_status_release(azl_status* status) {
  if (status != &azl::capi::no_memory) delete status;
}

void azl_text_release(char* text) {
  delete[] text;
}
