/* Vectors of LANES elements, for the innermost loops over arrays. A mask has all bits set or none. */

#define CONVERT __builtin_convertvector
#define EACH_LANE _Pragma("GCC unroll 16") for (int k = 0; k < LANES; k++)
#define VECTOR(T) typedef T v##T __attribute__((vector_size(LANES * sizeof(T)), aligned(1)));
VECTOR(f64) VECTOR(f32) VECTOR(i64) VECTOR(i32)

#define SPLAT(T, x) ((T)(x) - (v##T){0})
#define SELECT(T, bits, mask, x, y) \
    ((T)((CONVERT(mask, bits) & (bits)(x)) | (~CONVERT(mask, bits) & (bits)(y))))
#define GATHER(T, at, step) ({ v##T x; EACH_LANE x[k] = (at)[k * (step)]; x; })
#define SCATTER(at, step, sign, x) { const __auto_type y = x; EACH_LANE (at)[k * (step)] sign y[k]; }
/* The tape is read back row by row, in an order that the processor does not foresee. */
#define AHEAD(at) __builtin_prefetch((char *)(at) + 4096, 1)
#define BEHIND(at) __builtin_prefetch((char *)(at) - 8192)
#define COUNTING(from) ({ vi64 x; EACH_LANE x[k] = k; x + (from); })

INLINE vf64 fabs_vf64(vf64 x) { return (vf64)((vi64)x & __LONG_LONG_MAX__); }
INLINE vf32 fabs_vf32(vf32 x) { return (vf32)((vi32)x & __INT_MAX__); }

#define sum_of_vectors(x, y) ((x) + (y))
#define max_of_vectors(x, y) SELECT(vf64, vi64, ((x) > (y)) | ((x) != (x)), x, y)
#define min_of_vectors(x, y) SELECT(vf64, vi64, ((x) < (y)) | ((x) != (x)), x, y)
#define FOLD(combine, total, x)                                                      \
    _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2)              \
        EACH_LANE if (k < half) x[k] = combine##_of(x[k], x[k + half]);              \
    total = x[0];

#define SQUARE_ROOT(T, text) \
    INLINE T sqrt_##T(T x) { T y; __asm__(text " %1, %0" : "=v"(y) : "v"(x)); return y; }
#define LANEWISE_1(T, name, scalar) \
    INLINE T name(T x) { T y; EACH_LANE y[k] = scalar(x[k]); return y; }
#define LANEWISE_2(T, name, scalar) \
    INLINE T name(T x, T y) { T z; EACH_LANE z[k] = scalar(x[k], y[k]); return z; }
