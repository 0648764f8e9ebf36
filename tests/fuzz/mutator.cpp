// Mutates one field of a protobuf message and mends the lengths around it. Changing bytes blindly
// nearly always breaks the framing, and such an input never gets past the reader.
//
// It needs no schema: bytes that parse as a message are taken for one.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag = 0;
  Wire wire = Wire::varint;
  uint64_t number = 0;
  std::string bytes;
};

using Message = std::vector<Field>;

// Empty if `bytes` are no message. ONNX's field numbers are small.
Message parse(const std::string& bytes) try {
  constexpr uint32_t kLargestTag = 26;
  Message message;
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    Field& field = message.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.tag > kLargestTag || field.wire == Wire::fixed64) return {};
    if (field.wire == Wire::varint) field.number = reader.get_uint64();
    if (field.wire == Wire::fixed32) field.number = reader.get_fixed32();
    if (field.wire == Wire::length_delimited) field.bytes = reader.get_string();
  }
  return message;
} catch (const protozero::exception&) {
  return {};
}

std::string serialize(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message) {
    if (field.wire == Wire::varint) writer.add_uint64(field.tag, field.number);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.tag, field.number);
    if (field.wire == Wire::length_delimited) writer.add_bytes(field.tag, field.bytes);
  }
  return bytes;
}

// Fields seen in other inputs, by the tags of the two fields that held their message.
std::map<uint32_t, Message> donors;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  void mutate(Message& message, uint32_t place) {
    const size_t index = pick_field(message);
    const auto position = message.begin() + static_cast<ptrdiff_t>(index);
    Message& seen = donors[place];
    remember(seen, message[index]);
    const Field& donor = seen[below(seen.size())];
    switch (below(24)) {
      case 0:
        message.erase(position);
        return;
      case 1:
        message.insert(position, Field(message[below(message.size())]));
        return;
      case 2:
        message.insert(position, donor);
        return;
      case 3:
        return borrow(message[index], message);
      case 4:
      case 5:
        return borrow(message[index], seen);
      default:
        mutate(message[index], place);
    }
  }

 private:
  // Longer fields hold more to change, but data must not drown the structure.
  size_t pick_field(const Message& message) {
    std::vector<size_t> weights;
    for (const Field& field : message) {
      weights.push_back(4 +
                        std::min<size_t>(field.bytes.size(), parse(field.bytes).empty() ? 4 : 200));
    }
    return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random_);
  }

  void remember(Message& seen, const Field& field) {
    constexpr size_t kMostRemembered = 2000;
    if (seen.size() < kMostRemembered) return seen.push_back(field);
    seen[below(seen.size())] = field;
  }

  void borrow(Field& field, const Message& others) {
    for (int tries = 0; tries < 20; ++tries) {
      const Field& other = others[below(others.size())];
      if (other.tag != field.tag || &other == &field) continue;
      field = other;
      return;
    }
  }

  int64_t integer_near(int64_t old) {
    constexpr std::array kEdges = {8, 16, 20, 31, 32, 40, 56, 62, 63};
    const uint64_t edge = (uint64_t{1} << kEdges[below(kEdges.size())]) - below(2);
    const std::array<uint64_t, 7> choices = {
        0, below(4), below(34), ~below(4), old + below(3) - 1, edge, 0 - edge * below(2)};
    return static_cast<int64_t>(choices[below(choices.size())]);
  }

  uint32_t float_bits() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kFloats = {
        0.F, 1.F, 0.5F, 3.F, 1e-30F, 1e10F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
    return std::bit_cast<uint32_t>(kFloats[below(kFloats.size())] * (below(3) == 0 ? -1.F : 1.F));
  }

  template <class T>
  void overwrite_element(std::string& bytes, T value) {
    std::memcpy(bytes.data() + below(bytes.size() / sizeof(T)) * sizeof(T), &value, sizeof(T));
  }

  void mutate_bytes(std::string& bytes) {
    const size_t size = bytes.size();
    if (size > 0 && size % 8 == 0 && below(3) > 0) return overwrite_element(bytes, integer_near(1));
    if (size > 0 && size % 4 == 0 && below(2) > 0) return overwrite_element(bytes, float_bits());
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  void mutate(Field& field, uint32_t place) {
    if (field.wire == Wire::varint) field.number = integer_near(static_cast<int64_t>(field.number));
    if (field.wire == Wire::fixed32) field.number = float_bits();
    if (field.wire != Wire::length_delimited) return;
    Message inner = parse(field.bytes);
    if (inner.empty()) return mutate_bytes(field.bytes);
    mutate(inner, (place << 8 | field.tag) & 0xffff);
    field.bytes = serialize(inner);
  }

  std::mt19937 random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Mutator mutator(seed);
  Message message = parse({reinterpret_cast<const char*>(data), size});
  if (message.empty() || mutator.below(20) == 0) return LLVMFuzzerMutate(data, size, most);
  mutator.mutate(message, 0);
  const std::string bytes = serialize(message);
  if (bytes.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::copy(bytes.begin(), bytes.end(), data);
  return bytes.size();
}
