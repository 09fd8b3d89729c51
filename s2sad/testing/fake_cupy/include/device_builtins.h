// What CUDA and HIP both give a kernel, for a host that runs one thread at a time.
#pragma once
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

#include <type_traits>

#define __device__
#define __host__
#define __forceinline__ inline

#define CUDART_INF HUGE_VAL
#define CUDART_INF_F HUGE_VALF
#define CUDART_NAN __builtin_nan("")
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_PI M_PI
#define CUDART_PI_F float(M_PI)

#ifdef __FLT16_MAX__
typedef _Float16 float16;
#endif

namespace fake {
template <class To, class From> To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T> T exchange(T* address, T value) {
  T old = *address;
  *address = value;
  return old;
}

template <class A, class B>
using common_number = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>,
                                       std::common_type_t<A, B>>;
}  // namespace fake

inline long long __double_as_longlong(double x) { return fake::same_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return fake::same_bits<double>(x); }
inline int __float_as_int(float x) { return fake::same_bits<int>(x); }
inline float __int_as_float(int x) { return fake::same_bits<float>(x); }
inline unsigned __float_as_uint(float x) { return fake::same_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return fake::same_bits<float>(x); }

// On a device these drop a NaN, as fmin and fmax do.
template <class A, class B> fake::common_number<A, B> min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> fake::common_number<A, B> max(A a, B b) { return a < b || a != a ? b : a; }

// Overloads and not templates, so that a type without a device atomic has none here.
#define FAKE_ATOMIC(name, T, updated) \
  inline T name(T* p, T v) { return fake::exchange<T>(p, updated); }
#define FAKE_INTEGER_ATOMICS(T)                                                        \
  inline T atomicCAS(T* p, T expected, T v) { return fake::exchange(p, *p == expected ? v : *p); } \
  FAKE_ATOMIC(atomicAdd, T, *p + v)                                                    \
  FAKE_ATOMIC(atomicExch, T, v)                                                        \
  FAKE_ATOMIC(atomicMax, T, max(*p, v))                                                \
  FAKE_ATOMIC(atomicMin, T, min(*p, v))                                                \
  FAKE_ATOMIC(atomicAnd, T, *p & v)                                                    \
  FAKE_ATOMIC(atomicOr, T, *p | v)                                                     \
  FAKE_ATOMIC(atomicXor, T, *p ^ v)
FAKE_INTEGER_ATOMICS(int)
FAKE_INTEGER_ATOMICS(unsigned)
FAKE_INTEGER_ATOMICS(unsigned long long)
FAKE_ATOMIC(atomicAdd, long long, *p + v)
FAKE_ATOMIC(atomicMax, long long, max(*p, v))
FAKE_ATOMIC(atomicMin, long long, min(*p, v))
FAKE_ATOMIC(atomicAdd, float, *p + v)
FAKE_ATOMIC(atomicAdd, double, *p + v)
FAKE_ATOMIC(atomicExch, float, v)
FAKE_ATOMIC(atomicSub, int, *p - v)
FAKE_ATOMIC(atomicSub, unsigned, *p - v)

namespace fake {
// Reducing before multiplying by pi keeps whole and half turns exact.
inline void sincospi(double x, double* sine, double* cosine) {
  double turn = fmod(x, 2), quarters = nearbyint(2 * turn), rest = M_PI * (turn - quarters / 2);
  double cycle[] = {sin(rest), cos(rest), -sin(rest), -cos(rest)};
  int start = isfinite(x) ? int(quarters) & 3 : 0;
  *sine = cycle[start];
  *cosine = cycle[(start + 1) & 3];
}
}  // namespace fake

template <class T> void sincospi(T x, T* sine, T* cosine) {
  double s, c;
  fake::sincospi(x, &s, &c);
  *sine = s, *cosine = c;
}
template <class T> T sinpi(T x) { T s, c; sincospi(x, &s, &c); return s; }
template <class T> T cospi(T x) { T s, c; sincospi(x, &s, &c); return c; }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
template <class T> T rcbrt(T x) { return 1 / cbrt(x); }
template <class T> T normcdf(T x) { return erfc(-x * M_SQRT1_2) / 2; }
inline void sincos(float x, float* sine, float* cosine) { *sine = sin(x), *cosine = cos(x); }
inline void sincospif(float x, float* sine, float* cosine) { sincospi(x, sine, cosine); }
inline float sinpif(float x) { return sinpi(x); }
inline float cospif(float x) { return cospi(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
