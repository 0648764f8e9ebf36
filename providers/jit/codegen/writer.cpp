#include "jit/codegen/writer.h"

#include <algorithm>

#include "base/text.h"
#include "jit/host.h"

namespace azl::jit {
namespace {

// Without the second, LLVM may cut 512-bit vectors in half. The third keeps it from calling the C
// library for a loop that copies.
constexpr std::string_view kAttributes =
    R"(nounwind "min-legal-vector-width"="512" "no-builtins" "prefer-vector-width"="512")";

}  // namespace

void Writer::finish(std::string_view heading) {
  source_->text += formatted("define {} {} {{\n{}{}}}\n", heading, kAttributes, entry_, body_);
}

Term Writer::emit(Form form, const std::string& instruction) {
  Term result = named(form, "%" + new_name());
  statement(result.name + " = " + instruction);
  return result;
}

void Writer::statement(const std::string& instruction) {
  body_ += instruction;
  body_ += '\n';
}

Term Writer::slot_address(int slot) {
  return advanced(frame(), kInt64, index(slot));
}

Term Writer::size(const Dim& size) {
  if (size.is_static()) return index(size.value());
  Shape& sizes = source_->sizes;
  const size_t number = std::find(sizes.begin(), sizes.end(), size) - sizes.begin();
  if (number == sizes.size()) sizes.push_back(size);
  if (std::find(sizes_read_.begin(), sizes_read_.end(), number) == sizes_read_.end()) {
    sizes_read_.push_back(number);
    entry_ += formatted(
        "%size{0}.slot = getelementptr i64, ptr %frame, i64 {1}\n"
        "%size{0} = load i64, ptr %size{0}.slot, align 8\n",
        number, source_->first_size_slot + number);
  }
  return named({kInt64}, formatted("%size{}", number));
}

Term Writer::host_function(size_t offset) {
  const Term host = load({kPointer}, slot_address(kHostSlot));
  return load({kPointer}, advanced(host, integer_element(8), index(static_cast<int64_t>(offset))));
}

void Writer::call_host(size_t offset, std::initializer_list<Term> arguments) {
  statement(formatted("call void {}({})", host_function(offset).name, joined(arguments, ", ")));
}

Term Writer::call_host_for_status(size_t offset, std::initializer_list<Term> arguments) {
  return emit({kInt64},
              formatted("call i64 {}({})", host_function(offset).name, joined(arguments, ", ")));
}

Term Writer::variable(Form form) {
  Term address = named({kPointer}, "%" + new_name());
  entry_ += formatted("{} = alloca {}, align 16\n", address.name, form);
  return address;
}

Term Writer::load(Form form, const Term& address) {
  return emit(form, formatted("load {}, {}, align {}", form, address, alignment_of(form.element)));
}

void Writer::store(const Term& value, const Term& address) {
  statement(formatted("store {}, {}, align {}", value, address, alignment_of(value.form.element)));
}

Term Writer::advanced(const Term& address, Element element, const Term& count) {
  if (count.number == 0) return address;
  return emit({kPointer}, formatted("getelementptr {}, {}, {}", Form{element}, address, count));
}

void Writer::jump(const std::string& label) {
  statement("br label %" + label);
}

void Writer::jump(const Term& condition, const std::string& if_true, const std::string& if_false) {
  statement(formatted("br {}, label %{}, label %{}", condition, if_true, if_false));
}

void Writer::when(const Term& condition, FunctionRef<void()> body) {
  if (condition.number == 0) return;
  if (condition.number) return body();
  const std::string inside = new_name();
  const std::string after = new_name();
  jump(condition, inside, after);
  begin_block(inside);
  body();
  jump(after);
  begin_block(after);
}

Term Writer::choose(const Term& condition, Form form, FunctionRef<Term()> if_true,
                    FunctionRef<Term()> if_false) {
  if (condition.number) return *condition.number != 0 ? if_true() : if_false();
  const Term result = variable(form);
  const std::string first = new_name();
  const std::string second = new_name();
  const std::string after = new_name();
  jump(condition, first, second);
  for (const auto& [label, value] : {std::pair(first, if_true), std::pair(second, if_false)}) {
    begin_block(label);
    store(value(), result);
    jump(after);
  }
  begin_block(after);
  return load(form, result);
}

void Writer::repeat(FunctionRef<Term()> body) {
  const std::string again = new_name();
  const std::string after = new_name();
  jump(again);
  begin_block(again);
  jump(body(), again, after);
  begin_block(after);
}

void Writer::count(const Term& begin, const Term& end, int64_t step,
                   FunctionRef<void(const Term&)> body) {
  when(begin < end, [&] {
    if (begin.number && end.number && *end.number - *begin.number <= step) return body(begin);
    const Term counter = variable({kInt64});
    store(begin, counter);
    repeat([&] {
      const Term position = load({kInt64}, counter);
      body(position);
      const Term next = operation("add nsw", position, index(step));
      store(next, counter);
      return next < end;
    });
  });
}

void Writer::return_if(const Term& condition, const Term& status) {
  const std::string leave = new_name();
  const std::string stay = new_name();
  jump(condition, leave, stay);
  begin_block(leave);
  statement(formatted("ret {}", status));
  begin_block(stay);
}

}  // namespace azl::jit
