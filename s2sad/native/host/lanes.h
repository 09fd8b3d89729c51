/* What the innermost loops over arrays need beyond vectors.h. */

VECTOR(lanes, i64, LANES)
VECTOR(reals, f64, LANES)

/* A bit for each lane of a mask. */
#if LANES == 8
#define BITS(mask) ((unsigned)__builtin_ia32_cvtq2mask512(mask))
#elif LANES == 4
#define BITS(mask) ((unsigned)__builtin_ia32_movmskpd256((reals)(mask)))
#else
#define BITS(mask) ({ const lanes both = mask; (unsigned)(both[0] & 1 | both[1] & 2); })
#endif

#define GATHER(T, at, step) ({ T x; EACH_LANE(x) x[k] = (at)[k * (step)]; x; })
#define SCATTER(at, step, sign, x) { const __auto_type y = x; EACH_LANE(y) (at)[k * (step)] sign y[k]; }
/* An array from a list or from the pass before has a step that is not known, and is mostly 1. */
#define READ(T, at, step) (RARELY(step != 1) ? GATHER(T, at, step) : *(T *)(at))
#define WRITE(T, at, step, sign, x) if (RARELY(step != 1)) SCATTER(at, step, sign, x) else *(T *)(at) sign x;
#define COUNTING(T, from) ({ T x; EACH_LANE(x) x[k] = k; x + (from); })
#define FOLD(combine, total, x)                                           \
    _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2)   \
        EACH_LANE(x) if (k < half) x[k] = combine##_of(x[k], x[k + half]); \
    total = x[0];

/* The tape is read back row by row, in an order that the processor does not foresee. */
#define AHEAD(at) __builtin_prefetch((char *)(at) + 4096, 1)
#define BEHIND(at) __builtin_prefetch((char *)(at) - 8192)
