// Complex numbers where CuPy's headers are not installed. More compiles here than on a device.
#pragma once
#include <complex>

namespace thrust = std;
using std::complex;

template <class T> bool isnan(complex<T> z) { return isnan(z.real()) || isnan(z.imag()); }
template <class T> bool isinf(complex<T> z) { return isinf(z.real()) || isinf(z.imag()); }
template <class T> bool isfinite(complex<T> z) { return isfinite(z.real()) && isfinite(z.imag()); }
template <class T> complex<T> log1p(complex<T> z) { return log(z + T(1)); }
template <class T> complex<T> log2(complex<T> z) { return log(z) / T(M_LN2); }
template <class T> complex<T> expm1(complex<T> z) { return exp(z) - T(1); }
