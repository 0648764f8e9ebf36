#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/file.h"
#include "base/utf8.h"
#include "formats/file_kind.h"
#include "tensor/convert.h"
#include "tensor/packed.h"

namespace azl {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kDataAlignment = 64;

struct NamedType {
  std::string_view code;
  DType dtype;
};

constexpr NamedType kNamedTypes[] = {
    {"b1", DType::kBool},      {"i1", DType::kInt8},        {"i2", DType::kInt16},
    {"i4", DType::kInt32},     {"i8", DType::kInt64},       {"u1", DType::kUint8},
    {"u2", DType::kUint16},    {"u4", DType::kUint32},      {"u8", DType::kUint64},
    {"f2", DType::kFloat16},   {"f4", DType::kFloat32},     {"f8", DType::kFloat64},
    {"c8", DType::kComplex64}, {"c16", DType::kComplex128},
};

// Empty for a type that the format cannot name.
std::string_view code_of(DType dtype) {
  for (const NamedType& type : kNamedTypes) {
    if (type.dtype == dtype) return type.code;
  }
  return {};
}

struct Header {
  std::string_view code;  // The description without its byte order: "f4", "U12".
  bool big_endian = false;
  bool fortran_order = false;
  Ints dims;
  std::string_view data;
};

[[noreturn]] void bad_header() {
  fail("its .npy header is malformed");
}

std::string_view trimmed(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

// What follows a key in the header, which is the text of a Python dictionary.
std::string_view text_after(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) bad_header();
  const std::string_view rest = trimmed(dictionary.substr(colon + 1));
  if (rest.empty()) bad_header();
  return rest;
}

// Takes a number off the front of `text`.
int64_t take_size(std::string_view& text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || size < 0) bad_header();
  text.remove_prefix(end - text.data());
  return size;
}

Ints parse_shape(std::string_view text) {
  if (!text.starts_with('(')) bad_header();
  Ints dims;
  for (text = trimmed(text.substr(1)); !text.starts_with(')'); text = trimmed(text)) {
    dims.push_back(take_size(text));
    if (text.starts_with('L')) text.remove_prefix(1);  // Python 2 marks long integers so.
    text = trimmed(text);
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  return dims;
}

void parse_description(std::string_view text, Header& header) {
  if (text.starts_with('[')) fail("it holds a structured array; save each field by itself");
  const size_t end = text.find(text[0], 1);
  if ((text[0] != '\'' && text[0] != '"') || end == std::string_view::npos) bad_header();
  header.code = text.substr(1, end - 1);
  header.big_endian = header.code.starts_with('>');
  if (header.code.find_first_of("<>|=") == 0) header.code.remove_prefix(1);
  if (header.code.starts_with('O')) {
    fail("it holds pickled Python objects, which are unsafe to load; save numbers or strings");
  }
}

Header parse_header(std::string_view file) {
  if (!file.starts_with(kMagic)) {
    const std::string_view kind = guess_file_kind(file);
    fail("not a .npy file: it is {}", kind.empty() ? "in an unknown format" : kind);
  }
  const auto take = [&](size_t size) {
    if (size > file.size()) fail("it is truncated inside its header");
    const std::string_view part = file.substr(0, size);
    file.remove_prefix(size);
    return part;
  };
  const int version = static_cast<unsigned char>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is unknown", version);
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string_view dictionary = take(length);

  Header header{.data = file};
  parse_description(text_after(dictionary, "descr"), header);
  header.fortran_order = text_after(dictionary, "fortran_order").starts_with("True");
  header.dims = parse_shape(text_after(dictionary, "shape"));
  return header;
}

// How elements lie in the file.
struct Layout {
  DType dtype;
  int64_t width;  // Bytes an element.
  int64_t word;   // Bytes that the byte order applies to.
};

Layout layout_of(std::string_view code, DType expected) {
  for (const NamedType& type : kNamedTypes) {
    const int64_t width = byte_size(type.dtype);
    if (type.code == code) return {type.dtype, width, code[0] == 'c' ? width / 2 : width};
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    const int64_t word = code[0] == 'U' ? 4 : 1;
    code.remove_prefix(1);
    return {DType::kString, checked_multiply(take_size(code), word), word};
  }
  if (code == "V1" || code == "V2" || code == "f1") {
    const int64_t width = code[1] - '0';
    if (is_numeric(expected) && byte_size(expected) == width) return {expected, width, width};
    fail("its elements are untyped bytes ('{}'); save the array as float32 or as integers", code);
  }
  fail("its element type '{}' is not supported", code);
}

// In Fortran order the first axis varies fastest.
void copy_from_fortran_order(const char* source, const Ints& dims, int64_t width, char* target) {
  const Ints strides = dense_strides(dims);
  Ints index(dims.size(), 0);
  int64_t position = 0;
  for (int64_t left = element_count(dims); left > 0; --left, source += width) {
    std::memcpy(target + position * width, source, width);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      position += strides[axis];
      if (++index[axis] < dims[axis]) break;
      position -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

// The elements in row-major order and little-endian.
std::shared_ptr<Buffer> normal_bytes(const Header& header, const Layout& layout) {
  const int64_t count = element_count(header.dims);
  // Elements of no width would let a tiny file ask for any number of strings.
  const int64_t size = checked_multiply(count, std::max<int64_t>(layout.width, 1));
  if (size > std::ssize(header.data)) {
    fail("it is truncated: the shape {} needs {} bytes, and it has {}", header.dims, size,
         header.data.size());
  }
  auto buffer = std::make_shared<Buffer>(size);
  char* bytes = buffer->as<char>();
  if (header.fortran_order) {
    copy_from_fortran_order(header.data.data(), header.dims, layout.width, bytes);
  } else {
    std::copy_n(header.data.data(), size, bytes);
  }
  if (header.big_endian) {
    for (int64_t at = 0; at < count * layout.width; at += layout.word) {
      std::reverse(bytes + at, bytes + at + layout.word);
    }
  }
  return buffer;
}

// Strings are padded with nulls, and are UTF-32 or plain bytes.
Tensor decode_strings(const Buffer& buffer, const Ints& dims, const Layout& layout) {
  std::vector<std::string> strings(element_count(dims));
  const char* next = buffer.as<char>();
  for (std::string& string : strings) {
    if (layout.word == 1) {
      string.assign(next, layout.width);
    } else {
      const auto* characters = reinterpret_cast<const char32_t*>(next);
      string = encode_utf8({characters, static_cast<size_t>(layout.width / layout.word)});
    }
    string.resize(string.find_last_not_of('\0') + 1);
    next += layout.width;
  }
  return Tensor::from_strings(dims, strings);
}

// Version 1 always has room, as a shape has few axes.
std::string header_text(std::string_view code, const Ints& dims) {
  std::string dictionary =
      formatted("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                joined(dims, ", "), dims.size() == 1 ? "," : "");
  const int64_t preamble = std::ssize(kMagic) + 4;
  const int64_t length = round_up(preamble + std::ssize(dictionary) + 1, kDataAlignment) - preamble;
  dictionary.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length & 0xFF),
                                          static_cast<char>(length >> 8)};
  return std::string(kMagic) + version_and_length + dictionary + '\n';
}

void write_strings(FileWriter& writer, const Tensor& tensor) {
  size_t longest = 1;
  for (const StringRef& string : tensor.values<StringRef>()) {
    longest = std::max(longest, decode_utf8(string.view()).size());
  }
  std::u32string padded;
  for (const StringRef& string : tensor.values<StringRef>()) {
    const std::u32string characters = decode_utf8(string.view());
    padded.append(characters).append(longest - characters.size(), U'\0');
  }
  writer.write(header_text(formatted("U{}", longest), tensor.dims()));
  writer.write(padded.data(), padded.size() * sizeof(char32_t));
}

void write_numbers(FileWriter& writer, Tensor tensor) {
  if (const DType dtype = tensor.dtype(); code_of(dtype).empty()) {
    const DType integer = is_signed_integer(dtype) ? DType::kInt8 : DType::kUint8;
    tensor = convert(tensor, is_float(dtype) ? DType::kFloat32 : integer);
  }
  writer.write(header_text(code_of(tensor.dtype()), tensor.dims()));
  writer.write(tensor.data(), tensor.byte_size());
}

}  // namespace

Tensor parse_npy(std::string_view file, DType expected) {
  const Header header = parse_header(file);
  const Layout layout = layout_of(header.code, expected);
  const std::shared_ptr<Buffer> buffer = normal_bytes(header, layout);
  if (layout.dtype == DType::kString) return decode_strings(*buffer, header.dims, layout);
  if (layout.dtype == DType::kBool) {
    return convert(Tensor(DType::kUint8, header.dims, buffer->data(), buffer), DType::kBool);
  }
  if (!is_sub_byte(layout.dtype)) return {layout.dtype, header.dims, buffer->data(), buffer};
  Tensor packed(layout.dtype, header.dims);
  pack_bits(buffer->as<uint8_t>(), bit_width(layout.dtype), packed.data(), packed.count());
  return packed;
}

Tensor read_npy(const std::string& path, DType expected) {
  const MappedFile file(path);
  try {
    return parse_npy(file.text(), expected);
  } catch (const Error& error) {
    fail(ErrorCode::kInvalidFile, "\"{}\": {}", path, error.what());
  }
}

void write_npy(const std::string& path, const Tensor& tensor) {
  FileWriter writer(path);
  if (tensor.dtype() == DType::kString) {
    write_strings(writer, tensor);
  } else {
    write_numbers(writer, tensor);
  }
  writer.commit();
}

}  // namespace azl
