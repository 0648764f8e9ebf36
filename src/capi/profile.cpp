#include "capi/profile.h"

#include "base/file.h"

namespace azl::capi {

void Profile::Run::begin(Profile& profile, RunOptions& options) {
  const std::lock_guard lock(profile.mutex_);
  trace_ = profile.trace_;
  if (trace_) options.observer = &observer_.emplace(*trace_);
}

void Profile::end(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (!trace_) fail(ErrorCode::kInvalidArgument, "the session is not being profiled");
  write_file(path, trace_->chrome_json());
  trace_.reset();
  is_open_ = false;
}

}  // namespace azl::capi
