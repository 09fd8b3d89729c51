/* What the innermost loops over arrays need beyond vectors.h. */

#define GATHER(T, at, step) ({ T x; EACH_LANE(x) x[k] = (at)[k * (step)]; x; })
#define SCATTER(at, step, sign, x) { const __auto_type y = x; EACH_LANE(y) (at)[k * (step)] sign y[k]; }
#define COUNTING(T, from) ({ T x; EACH_LANE(x) x[k] = k; x + (from); })
#define FOLD(combine, total, x)                                           \
    _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2)   \
        EACH_LANE(x) if (k < half) x[k] = combine##_of(x[k], x[k + half]); \
    total = x[0];

/* The tape is read back row by row, in an order that the processor does not foresee. */
#define AHEAD(at) __builtin_prefetch((char *)(at) + 4096, 1)
#define BEHIND(at) __builtin_prefetch((char *)(at) - 8192)
