/* The start of every kernel: the types that bodies compute in.

   Vectors are explicit, so speed does not depend on what a compiler finds, and the last few
   elements of an array take the same instructions as the rest: equal inputs give equal bits. */

#define INLINE static inline __attribute__((always_inline))
#define CONVERT __builtin_convertvector
#define VECTOR(T, element, lanes) \
    typedef element T __attribute__((vector_size(lanes * sizeof(element)), aligned(1)));
#define EACH_LANE(x) _Pragma("GCC unroll 16") for (int k = 0; k < sizeof x / sizeof x[0]; k++)

/* A body runs over `vectors` of them, each of its stages over a stretch at a time. */
enum { STRETCH = 16 };
#define EACH_STRETCH for (long long first = 0; first < vectors; first += STRETCH)
#define EACH_VECTOR for (long long v = 0, n = vectors - first; v < (n < STRETCH ? n : STRETCH); v++)
#define CURRENT(T, tile) ((T *)tile)[first + v]

/* A mask holds a boolean per lane: all bits set, or none. `bits` is one as wide as T. */
#define SPLAT(T, element, x) ((element)(x) - (T){0})
#define SELECT(T, bits, mask, x, y) \
    ((T)((CONVERT(mask, bits) & (bits)(x)) | (~CONVERT(mask, bits) & (bits)(y))))
#define ALL(mask) ({ int all = 1; EACH_LANE(mask) all &= mask[k] != 0; all; })

#define FABS(T, bits, name) INLINE T name(T x) { return (T)((bits)x & ~(bits)(-(T){0})); }
#define COPYSIGN(T, bits, name)                                    \
    INLINE T name(T x, T y) {                                      \
        const bits sign = (bits)(-(T){0});                         \
        return (T)(((bits)x & ~sign) | ((bits)y & sign));          \
    }
#define MAX(T, bits, name) INLINE T name(T x, T y) { return SELECT(T, bits, (x > y) | (x != x), x, y); }
#define MIN(T, bits, name) INLINE T name(T x, T y) { return SELECT(T, bits, (x < y) | (x != x), x, y); }
#define INSTRUCTION(T, name, text, registers) \
    INLINE T name(T x) { T y; __asm__(text " %1, %0" : "=" registers(y) : registers(x)); return y; }
#define LIBRARY(T, name, symbol, ...) T name(__VA_ARGS__) __asm__(symbol) __attribute__((const));
/* The library takes ten times as long where the result is zero, as in tails and under masks. */
#define EXP(T, bits, name, symbol)                                 \
    LIBRARY(T, name##_in_range, symbol, T)                         \
    INLINE T name(T x) {                                           \
        const bits is_zero = x < (sizeof x[0] == 8 ? -746 : -104); \
        return (T)((bits)name##_in_range((T)((bits)x & ~is_zero)) & ~is_zero); \
    }
#define LANEWISE_1(T, name, scalar) \
    INLINE T name(T x) { T y; EACH_LANE(x) y[k] = scalar(x[k]); return y; }
#define LANEWISE_2(T, name, scalar) \
    INLINE T name(T x, T y) { T z; EACH_LANE(x) z[k] = scalar(x[k], y[k]); return z; }
