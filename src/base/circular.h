// The system's sine and cosine, which are right for angles of any size. MinGW puts its own in their
// place, and those lose digits on large angles.
#pragma once

#include <cmath>

#ifdef __MINGW32__
extern "C" double (*const system_sine)(double) __asm__("__imp_sin");
extern "C" double (*const system_cosine)(double) __asm__("__imp_cos");
#endif

namespace azl {

template <class T>
T sine_of(T angle) {
#ifdef __MINGW32__
  return static_cast<T>(system_sine(angle));
#else
  return std::sin(angle);
#endif
}

template <class T>
T cosine_of(T angle) {
#ifdef __MINGW32__
  return static_cast<T>(system_cosine(angle));
#else
  return std::cos(angle);
#endif
}

}  // namespace azl
