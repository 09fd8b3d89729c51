/* The start of every kernel. It expects LANES, MASK and OPERANDS to be defined.

   Vectors are explicit, so speed does not depend on what a compiler finds, and the last few
   elements of a row take the same instructions as the rest: equal inputs give equal bits. */

typedef long long offset;

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE _Pragma("GCC unroll 32") for (int k = 0; k < LANES; k++)
#define EACH_OPERAND _Pragma("GCC unroll 32") for (int j = 0; j < OPERANDS; j++)
#define VECTOR(element) element __attribute__((vector_size(LANES * sizeof(element))))
#define RARELY(condition) __builtin_expect(condition, 0)
#define CONVERT __builtin_convertvector

/* A row is done a tile of vectors at a time, with `count` elements still to go. */
enum { TILE = 16 };
#define EACH_VECTOR for (int v = 0; v < TILE && v * LANES < count; v++)
#define FILLED (count - v * LANES < LANES ? count - v * LANES : LANES)
#define CURRENT(at, step) (at) + v * LANES * (step), step, FILLED

typedef VECTOR(signed char) i8;
typedef VECTOR(short) i16;
typedef VECTOR(int) i32;
typedef VECTOR(long long) i64;
typedef VECTOR(unsigned char) u8;
typedef VECTOR(unsigned short) u16;
typedef VECTOR(unsigned) u32;
typedef VECTOR(float) f32;
typedef VECTOR(double) f64;
typedef MASK mask; /* a boolean per lane: all bits set, or none */

/* A load of fewer than LANES elements repeats the first, so no lane holds a made-up value. */
#define DEFINE_VECTOR(T, element, bits)                                        \
    INLINE T splat_##T(element x) { return x - (T){0}; }                       \
    INLINE T select_##T(mask condition, T x, T y) {                            \
        const bits chosen = CONVERT(condition, bits);                          \
        return (T)((chosen & (bits)x) | (~chosen & (bits)y));                  \
    }                                                                          \
    INLINE T load_##T(const char *at, offset step, int count) {                \
        T x = {0};                                                             \
        if (RARELY(count < LANES)) {                                           \
            EACH_LANE x[k] = *(const element *)(at + (k < count) * k * step);  \
        } else if (step == sizeof(element)) {                                  \
            __builtin_memcpy(&x, at, sizeof x);                                \
        } else {                                                               \
            EACH_LANE x[k] = *(const element *)(at + k * step);                \
        }                                                                      \
        return x;                                                              \
    }                                                                          \
    INLINE void store_##T(char *at, offset step, int count, T x) {             \
        if (count == LANES && step == sizeof(element)) {                       \
            __builtin_memcpy(at, &x, sizeof x);                                \
        } else {                                                               \
            EACH_LANE if (k < count) *(element *)(at + k * step) = x[k];       \
        }                                                                      \
    }

#define DEFINE_FLOATING(T, bits)                                               \
    INLINE T fabs_##T(T x) { return (T)((bits)x & ~(bits)splat_##T(-0.0)); }   \
    INLINE T copysign_##T(T x, T y) {                                          \
        return (T)((bits)fabs_##T(x) | ((bits)y & (bits)splat_##T(-0.0)));     \
    }                                                                          \
    INLINE T sum_##T(T x, T y) { return x + y; }                               \
    INLINE T max_##T(T x, T y) { return select_##T(CONVERT((x > y) | (x != x), mask), x, y); } \
    INLINE T min_##T(T x, T y) { return select_##T(CONVERT((x < y) | (x != x), mask), x, y); } \
    INLINE T first_##T(int count, T x) {                                       \
        if (RARELY(count < LANES)) {                                           \
            bits lane;                                                         \
            EACH_LANE lane[k] = k;                                             \
            x = (T)((bits)x & (bits)(lane < count));                           \
        }                                                                      \
        return x;                                                              \
    }

#define INSTRUCTION(T, name, text) \
    INLINE T name(T x) { T y; __asm__(text " %1, %0" : "=x"(y) : "x"(x)); return y; }
#define LANEWISE_1(T, name, scalar) \
    INLINE T name(T x) { T y; EACH_LANE y[k] = scalar(x[k]); return y; }
#define LANEWISE_2(T, name, scalar) \
    INLINE T name(T x, T y) { T z; EACH_LANE z[k] = scalar(x[k], y[k]); return z; }

DEFINE_VECTOR(i8, signed char, i8)
DEFINE_VECTOR(i16, short, i16)
DEFINE_VECTOR(i32, int, i32)
DEFINE_VECTOR(i64, long long, i64)
DEFINE_VECTOR(u8, unsigned char, i8)
DEFINE_VECTOR(u16, unsigned short, i16)
DEFINE_VECTOR(u32, unsigned, i32)
DEFINE_VECTOR(f32, float, i32)
DEFINE_VECTOR(f64, double, i64)
DEFINE_FLOATING(f32, i32)
DEFINE_FLOATING(f64, i64)

INLINE double sum_of(double x, double y) { return x + y; }
INLINE double max_of(double x, double y) { return x > y || x != x ? x : y; }
INLINE double min_of(double x, double y) { return x < y || x != x ? x : y; }

/* Combine the lanes into the double at an address. */
#define FOLD(combine, at, lanes)                                   \
    do {                                                           \
        double folded = lanes[0];                                  \
        EACH_LANE if (k) folded = combine##_of(folded, lanes[k]);  \
        *(double *)(at) = combine##_of(*(double *)(at), folded);   \
    } while (0)

INLINE int all(mask x) {
    int found = 1;
    EACH_LANE found &= x[k] != 0;
    return found;
}

/* The generated part: `count` elements of the innermost axis. It returns 0 if a check failed. */
INLINE int row(char *const *at, const offset *step, offset count);

/* Rows are cut into blocks so that no running sum gets long enough to lose accuracy. */
enum { BLOCK = 1024, MOST_AXES = 64 };

/* Do indices [start, stop) of one axis. `plan` holds the rank, that axis, the shape, each
   operand's distance between the parts' private copies, and then each axis's strides. */
int run(char *const *data, const offset *plan, offset part, offset start, offset stop) {
    const offset rank = plan[0], split = plan[1], inner = rank - 1;
    const offset *apart = plan + 2 + rank;
    const offset(*strides)[OPERANDS] = (const offset(*)[OPERANDS])(apart + OPERANDS);
    offset shape[MOST_AXES], index[MOST_AXES];
    offset step[OPERANDS];
    char *origin[OPERANDS], *at[OPERANDS];
    EACH_OPERAND step[j] = strides[inner][j];
    for (offset axis = 0; axis < rank; axis++) {
        shape[axis] = axis == split ? stop - start : plan[2 + axis];
        index[axis] = 0;
    }
    EACH_OPERAND {
        origin[j] = data[j] + part * apart[j] + start * strides[split][j];
    }
    for (;;) {
        for (offset done = 0; done < shape[inner]; done += BLOCK) {
            const offset left = shape[inner] - done;
            EACH_OPERAND at[j] = origin[j] + done * step[j];
            if (!row(at, step, left < BLOCK ? left : BLOCK)) return 0;
        }
        offset axis = inner - 1;
        for (; axis >= 0 && ++index[axis] == shape[axis]; axis--) {
            index[axis] = 0;
            EACH_OPERAND origin[j] -= (shape[axis] - 1) * strides[axis][j];
        }
        if (axis < 0) return 1;
        EACH_OPERAND origin[j] += strides[axis][j];
    }
}
