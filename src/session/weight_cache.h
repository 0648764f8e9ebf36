// Where a model's packed weights are kept on disk, and when they are out of date.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "session/session.h"

namespace azl {

class PackFile;

ModelIdentity identify_file(const std::string& path);
ModelIdentity identify_bytes(std::span<const std::byte> bytes);

// Null if the options name no cache folder.
std::unique_ptr<PackFile> open_pack_file(const SessionOptions& options, const Threads& threads);

}  // namespace azl
