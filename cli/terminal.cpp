#include "terminal.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <utility>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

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

// The stage that is under way, and how much of it has been shown.
struct ShownProgress {
  std::string stage;
  int percent = -1;
  bool is_line_open = false;
};

ShownProgress shown;

void close_progress_line() {
  if (std::exchange(shown.is_line_open, false)) std::fputs("\n", stderr);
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
  close_progress_line();
  std::puts(printable(text).c_str());
}

void print_error(std::string_view text) {
  std::fflush(stdout);
  close_progress_line();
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

void show_progress(std::string_view stage, uint64_t done, uint64_t total, std::string_view note) {
  constexpr int kBarWidth = 25;
  const int percent = done >= total ? 100 : static_cast<int>(100 * done / total);
  if (stage != shown.stage || percent < shown.percent) {
    close_progress_line();
    shown = {std::string(stage)};
  }
  const int before = std::exchange(shown.percent, percent);
  const std::string name = printable(stage);
  const std::string after = note.empty() ? "" : "  " + printable(note);
  if (isatty(fileno(stderr)) == 0) {
    if (before >= 0 && percent / 25 == before / 25) return;
    std::fprintf(stderr, "%s: %d%%%s\n", name.c_str(), percent, after.c_str());
  } else if (percent != before || (!note.empty() && percent < 100)) {
    const std::string bar(percent * kBarWidth / 100, '#');
    std::fprintf(stderr, "\r%-14s [%-*s] %3d%%%s\x1b[K", name.c_str(), kBarWidth, bar.c_str(),
                 percent, after.c_str());
    shown.is_line_open = true;
    if (percent == 100) close_progress_line();
  }
}

std::string number_text(const char* pattern, double number) {
  return printed(pattern, number);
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
