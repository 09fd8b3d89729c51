// All that CuPy's complex numbers need from Thrust, which only the vendors' toolkits ship.
#pragma once
#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
