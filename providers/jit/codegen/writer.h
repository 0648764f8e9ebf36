// Writes one function of LLVM IR as text. Variables live on the stack, and LLVM moves them to
// registers.
#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "jit/codegen/term.h"
#include "jit/target.h"
#include "shape/dim.h"

namespace azl::jit {

// A kernel's functions, and the sizes that they expect in the frame.
struct Source {
  const Target* target = nullptr;
  int first_size_slot = 0;
  Shape sizes;
  std::string text;
  int nest_count = 0;
};

class Writer {
 public:
  // The function's first parameter is `ptr %frame`.
  explicit Writer(Source& source) : source_(&source) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  const Target& target() const { return *source_->target; }

  // Adds the function to the source. `heading` is what follows `define`.
  void finish(std::string_view heading);

  Term emit(Form form, const std::string& instruction);
  void statement(const std::string& instruction);

  // A parameter or a function.
  Term named(Form form, std::string name) { return {this, form, std::move(name)}; }

  Term index(int64_t value) { return integer(*this, {kInt64}, value); }

  // ---- The frame ----

  Term frame() { return named({kPointer}, "%frame"); }
  Term slot_address(int slot);

  // A constant, or the value of a slot that is read on entry.
  Term size(const Dim& size);

  // Calls the member of Host at that offset.
  void call_host(size_t offset, std::initializer_list<Term> arguments);
  Term call_host_for_status(size_t offset, std::initializer_list<Term> arguments);

  // ---- Memory ----

  // Room for one value on the stack.
  Term variable(Form form);

  // Only the elements need be aligned.
  Term load(Form form, const Term& address);
  void store(const Term& value, const Term& address);
  Term advanced(const Term& address, Element element, const Term& count);

  // ---- Control. A term made inside a body is not valid after it. ----

  void when(const Term& condition, FunctionRef<void()> body);
  Term choose(const Term& condition, Form form, FunctionRef<Term()> if_true,
              FunctionRef<Term()> if_false);

  // Runs `body`, and again for as long as it gives true.
  void repeat(FunctionRef<Term()> body);

  // For begin, begin + step, ... below `end`.
  void count(const Term& begin, const Term& end, int64_t step, FunctionRef<void(const Term&)> body);

  void return_if(const Term& condition, const Term& status);

 private:
  std::string new_name() { return "v" + std::to_string(name_count_++); }
  void begin_block(const std::string& label) { body_ += label + ":\n"; }
  void jump(const std::string& label);
  void jump(const Term& condition, const std::string& if_true, const std::string& if_false);
  Term host_function(size_t offset);

  Source* source_;
  std::string entry_;
  std::string body_;
  std::vector<size_t> sizes_read_;
  int name_count_ = 0;
};

// What an element's address is a multiple of.
inline int alignment_of(Element element) {
  return element.bits < 8 ? 1 : element.bits > 64 ? 8 : element.bits / 8;
}

}  // namespace azl::jit
