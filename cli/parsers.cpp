// The forms that the values of options take.

#include <charconv>
#include <cmath>
#include <sstream>

#include "subcommand.h"

namespace azolla::cli {

Json as_text(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("a name or a path");
  return text;
}

Json as_any_text(const std::string& text) {
  return text;
}

Json as_size(const std::string& text) {
  int64_t size = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, size);
  if (result.ec != std::errc() || result.ptr != end || size < 0) {
    throw std::invalid_argument("a whole number, 0 or more");
  }
  return size;
}

Json as_count(const std::string& text) {
  const int64_t count = as_size(text);
  if (count > INT32_MAX) throw std::invalid_argument("a smaller number");
  return count;
}

Json as_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number) || number < 0) {
    throw std::invalid_argument("a number, 0 or more");
  }
  return number;
}

Json as_bytes(const std::string& text) {
  const size_t unit = text.empty() ? std::string::npos : std::string("KMG").find(text.back());
  if (unit == std::string::npos) return as_size(text);
  return as_count(text.substr(0, text.size() - 1)).get<int64_t>() << 10 * (unit + 1);
}

Json as_shape(const std::string& text) {
  Json shape = Json::array();
  std::istringstream sizes(text);
  try {
    for (std::string size; std::getline(sizes, size, ',');) shape.push_back(as_size(size));
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("sizes as in 1,3,224,224");
  }
  return shape;
}

Json as_provider(const std::string& text) {
  const size_t colon = text.find(':');
  Json options = Json::object();
  std::istringstream items(colon == std::string::npos ? "" : text.substr(colon + 1));
  std::string key;
  for (std::string item; std::getline(items, item, ',');) {
    if (const size_t equals = item.find('='); equals != std::string::npos && equals > 0) {
      key = item.substr(0, equals);
      options[key] = item.substr(equals + 1);
    } else if (!key.empty()) {
      options[key] = options[key].get<std::string>() + "," + item;
    } else {
      throw std::invalid_argument("NAME or NAME:KEY=VALUE,KEY=VALUE");
    }
  }
  return {{"name", as_text(text.substr(0, colon))}, {"options", options}};
}

}  // namespace azolla::cli
