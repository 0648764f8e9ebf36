#include "base/hash.h"

#include <link.h>

#include <algorithm>
#include <span>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/integers.h"

namespace azl {
namespace {

uint64_t find_build_id(const std::byte* notes, size_t size) {
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const size_t content = at + sizeof(*note) + round_up(note->n_namesz, 4);
    if (note->n_type == NT_GNU_BUILD_ID) return hash_bytes(notes + content, note->n_descsz);
    at = content + round_up(note->n_descsz, 4);
  }
  return 0;
}

// Stops at the loaded object that holds this very function.
int visit_object(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t own = reinterpret_cast<uintptr_t>(&visit_object) - object->dlpi_addr;
  const auto holds_own = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && own - segment.p_vaddr < segment.p_memsz;
  };
  if (std::none_of(segments.begin(), segments.end(), holds_own)) return 0;
  uint64_t& hash = *static_cast<uint64_t*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || hash != 0) continue;
    const auto* notes = reinterpret_cast<const std::byte*>(object->dlpi_addr + segment.p_vaddr);
    hash = find_build_id(notes, segment.p_memsz);
  }
  return 1;
}

}  // namespace

uint64_t hash_bytes(const void* data, size_t size) {
  return XXH3_64bits(data, size);
}

uint64_t build_hash() {
  uint64_t hash = 0;
  dl_iterate_phdr(visit_object, &hash);
  return hash;
}

}  // namespace azl
