// The interface of libazolla_jit_compiler, the only code that uses LLVM.
//
// It turns the text of a module into an *image*: code and constants in one block, which refers to
// nothing outside itself and runs at any page boundary. An image begins with the 64-bit offset of
// the module's function @kernel.
#pragma once

#include <cstddef>

extern "C" {

using AzlJitReceiver = void (*)(void* context, const char* bytes, size_t size);

// Hands `receive` the image and returns true, or the reason for failure and returns false. It may
// be called from many threads, and never ends the process.
bool azl_jit_compile(const char* source, const char* triple, const char* features,
                     AzlJitReceiver receive, void* context);

// "LLVM 19.1.7"
const char* azl_jit_compiler_name();
}
