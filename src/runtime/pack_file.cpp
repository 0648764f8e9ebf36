// The file is a Header, its Entries, and then the bytes of each tensor, aligned.
#include "runtime/pack_file.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/hash.h"

namespace azl {
namespace {

constexpr size_t kChecksumChunk = 1 << 20;

struct Header {
  uint64_t version;
  uint64_t entry_count;
  uint64_t entries_checksum;
  uint64_t tensors_checksum;
};

struct Entry {
  uint64_t key;
  int64_t offset;
  int64_t size;
  int32_t dtype;
  int32_t rank;
  std::array<int64_t, kMostAxes> dims;
};

uint64_t checksum(const std::vector<Tensor>& tensors, const Threads& threads) {
  std::vector<std::span<const std::byte>> chunks;
  for (const Tensor& tensor : tensors) {
    const std::span bytes(static_cast<const std::byte*>(tensor.data()), tensor.byte_size());
    for (size_t at = 0; at < bytes.size(); at += kChecksumChunk) {
      chunks.push_back(bytes.subspan(at, std::min(kChecksumChunk, bytes.size() - at)));
    }
  }
  std::vector<uint64_t> hashes(chunks.size());
  threads.for_each(std::ssize(chunks),
                   [&](int64_t i) { hashes[i] = hash_bytes(chunks[i].data(), chunks[i].size()); });
  return hash_bytes(hashes.data(), hashes.size() * sizeof(uint64_t));
}

}  // namespace

PackFile::PackFile(std::string path, uint64_t version, const Threads& threads)
    : path_(std::move(path)), version_(version), threads_(threads) {
  if (path_exists(path_)) read();
}

void PackFile::read() {
  const auto file = std::make_shared<MappedFile>(path_);
  const std::span<const std::byte> bytes = file->bytes();
  if (bytes.size() < sizeof(Header)) return;
  const auto& header = *reinterpret_cast<const Header*>(bytes.data());
  if (header.version != version_ ||
      header.entry_count > (bytes.size() - sizeof(Header)) / sizeof(Entry))
    return;
  const std::span entries(reinterpret_cast<const Entry*>(&header + 1), header.entry_count);
  if (hash_bytes(entries.data(), entries.size_bytes()) != header.entries_checksum) return;

  std::vector<Tensor> tensors;
  for (const Entry& entry : entries) {
    if (entry.offset + entry.size > std::ssize(bytes)) return;
    tensors.emplace_back(static_cast<DType>(entry.dtype),
                         Ints(entry.dims.begin(), entry.dims.begin() + entry.rank),
                         bytes.data() + entry.offset, file);
  }
  if (checksum(tensors, threads_) != header.tensors_checksum) return;
  for (size_t i = 0; i < entries.size(); ++i) stored_.emplace(entries[i].key, tensors[i]);
}

std::optional<Tensor> PackFile::find(uint64_t key) {
  const auto found = stored_.find(key);
  if (found == stored_.end()) return std::nullopt;
  used_.emplace_back(*found);
  return found->second;
}

void PackFile::add(uint64_t key, const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return;  // Its elements are pointers.
  used_.emplace_back(key, tensor);
  changed_ = true;
}

void PackFile::save() const {
  if (!changed_) return;
  std::vector<Entry> entries;
  std::vector<Tensor> tensors;
  const auto index_size = static_cast<int64_t>(sizeof(Header) + used_.size() * sizeof(Entry));
  int64_t end = index_size;
  for (const auto& [key, tensor] : used_) {
    Entry entry = {key,
                   round_up(end, kMemoryAlignment),
                   tensor.byte_size(),
                   static_cast<int32_t>(tensor.dtype()),
                   tensor.rank(),
                   {}};
    std::copy(tensor.dims().begin(), tensor.dims().end(), entry.dims.begin());
    end = entry.offset + entry.size;
    entries.push_back(entry);
    tensors.push_back(tensor);
  }
  const size_t entries_size = entries.size() * sizeof(Entry);
  const Header header = {version_, entries.size(), hash_bytes(entries.data(), entries_size),
                         checksum(tensors, threads_)};

  FileWriter writer(path_);
  writer.write(&header, sizeof(header));
  writer.write(entries.data(), entries_size);
  constexpr std::array<std::byte, kMemoryAlignment> kPadding{};
  end = index_size;
  for (size_t i = 0; i < entries.size(); ++i) {
    writer.write(kPadding.data(), entries[i].offset - end);
    writer.write(tensors[i].data(), entries[i].size);
    end = entries[i].offset + entries[i].size;
  }
  writer.commit();
}

}  // namespace azl
