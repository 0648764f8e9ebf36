#include "base/error.h"

#include <new>
#include <stdexcept>

namespace azl {

void Error::locate(std::string_view where) {
  if (located_ || where.empty()) return;
  located_ = true;
  message_ = formatted("{}: {}", where, message_);
}

void throw_error(ErrorCode code, std::string message) {
  throw Error(code, std::move(message));
}

void assertion_failed(const char* condition, std::string_view file, int line) {
  fail(ErrorCode::kInternal, "internal error: `{}` does not hold at {}:{}", condition,
       file.substr(file.find_last_of("/\\") + 1), line);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kOutOfMemory, "out of memory"};
  } catch (const std::length_error&) {
    return {ErrorCode::kOutOfMemory, "out of memory: the size is impossibly large"};
  } catch (const std::exception& error) {
    return {ErrorCode::kInternal, formatted("internal error: {}", error.what())};
  } catch (...) {
    return {ErrorCode::kInternal, "internal error: unknown exception"};
  }
}

}  // namespace azl
