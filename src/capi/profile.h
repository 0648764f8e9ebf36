// A session's profile, which its runs add to until it is ended.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/run_context.h"
#include "tools/trace.h"

namespace azl::capi {

class Profile {
 public:
  // Records one run, if the profile is open, through the options that the run is to be given.
  class Run {
   public:
    Run(Profile& profile, RunOptions& options) {
      if (profile.is_open_.load(std::memory_order_relaxed)) begin(profile, options);
    }

   private:
    void begin(Profile& profile, RunOptions& options);

    std::shared_ptr<tools::Trace> trace_;
    std::optional<tools::Trace::Run> observer_;
  };

  // Without a trace it is not open.
  explicit Profile(std::shared_ptr<tools::Trace> trace)
      : is_open_(trace != nullptr), trace_(std::move(trace)) {}

  // Writes the Chrome trace. If that fails, the profile stays open.
  void end(const std::string& path);

 private:
  std::atomic<bool> is_open_;
  std::mutex mutex_;
  std::shared_ptr<tools::Trace> trace_;
};

}  // namespace azl::capi
