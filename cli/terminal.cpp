#include "terminal.h"

#include <algorithm>
#include <bit>
#include <cstdio>

namespace azolla::cli {
namespace {

template <class... Args>
std::string printed(const char* pattern, Args... args) {
  char text[64];
  std::snprintf(text, sizeof(text), pattern, args...);
  return text;
}

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 if the bytes are not UTF-8.
};

Character first_character(std::string_view text) {
  constexpr uint32_t kLeastCode[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return {};
  uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  return code >= kLeastCode[length] ? Character{code, length} : Character{};
}

bool is_control(uint32_t code) {
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders;
}

size_t width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length == 0) {
      result += printed("\\x%02x", static_cast<uint8_t>(text[0]));
    } else if (is_control(code)) {
      result += code == '\n' ? "\\n" : printed(code < 0x80 ? "\\x%02x" : "\\u%04x", code);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void print_line(std::string_view text) {
  std::puts(printable(text).c_str());
}

void print_error(std::string_view text) {
  std::fflush(stdout);
  std::fprintf(stderr, "azolla: %s\n", printable(text).c_str());
}

void print_table(const Table& rows) {
  // One very long name is left to stick out, rather than to widen every row.
  constexpr size_t kMostWidth = 48;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      const size_t cell = width(printable(row[column]));
      if (cell <= kMostWidth) widths[column] = std::max(widths[column], cell);
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      line += "  " + cell;
      line.append(widths[column] - std::min(widths[column], width(cell)), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print_line(line);
  }
}

std::string bytes_text(uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  const int power = (std::bit_width(bytes) - 1) / 10;
  const double amount = static_cast<double>(bytes) / static_cast<double>(1ULL << 10 * power);
  return printed("%.1f %ciB", amount, "KMGTPE"[power - 1]);
}

std::string duration_text(double milliseconds) {
  if (milliseconds < 0.9995) return printed("%.3g us", milliseconds * 1000);
  if (milliseconds < 999.5) return printed("%.3g ms", milliseconds);
  return printed("%.2f s", milliseconds / 1000);
}

}  // namespace azolla::cli
