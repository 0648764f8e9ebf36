// An error message that is kept until a check fails, so that it can show the sizes of that run.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/function_ref.h"
#include "base/text.h"
#include "ir/value.h"

namespace azl {

class Message {
 public:
  Message() = default;

  // `pattern` is a literal whose only fields are "{}".
  template <class... Args>
  explicit Message(std::string_view pattern, const Args&... args) : pattern_(pattern) {
    parts_.reserve(sizeof...(args));
    (add(args), ...);
  }

  // `resolve` replaces each size by its value, where that is known.
  std::string text(FunctionRef<Dim(const Dim&)> resolve) const;

 private:
  struct Part {
    std::string text;
    Shape dims;
    bool bracketed = false;
  };

  void add(const Dim& dim);
  void add(const Shape& shape);
  void add(const Type& type);
  void add(Value value);
  void add_text(std::string text);

  template <class T>
  void add(const T& other) {
    add_text(formatted("{}", other));
  }

  std::string_view pattern_;
  std::vector<Part> parts_;
};

}  // namespace azl
