/* c += a @ b, for an m by k and a k by n matrix. Each has its two strides, counted in elements. */

enum { ROW_MAJOR = 101, AS_GIVEN = 111, TRANSPOSED = 112, FEWEST_FOR_BLAS = 256 };

/* The distance that BLAS calls the leading dimension, or 0 if it cannot read this matrix. */
INLINE i64 leading(i64 rows, i64 columns, i64 down, i64 across) {
    const i64 found = across == 1 && down >= columns ? down : down == 1 && across >= rows ? across : 0;
    return found <= __INT_MAX__ && rows <= __INT_MAX__ && columns <= __INT_MAX__ ? found : 0;
}

/* Beside our threads, those of BLAS only queue. OpenBLAS starts none for 64 * 64 * 64 products. */
INLINE int is_better_halved(workspace *w, i64 m, i64 k, i64 n) {
    return (w->parent || w->is_sharing) && (f64)m * k * n > 64 * 64 * 64 && (m <= 64 || k <= 64 || n <= 64);
}

#define HALF(length) (length / 32 * 16)
#define IS_STEP(stride) (stride > 0 && stride <= __INT_MAX__)
#define ORDER(columns, down, across) (across == 1 && down >= columns ? AS_GIVEN : TRANSPOSED)
#define GEMM(T, I, gemm)                                                                          \
    ((void (*)(int, int, int, I, I, I, T, T *, I, T *, I, T, T *, I))gemm)(                       \
        ROW_MAJOR, ORDER(k, a0, a1), ORDER(n, b0, b1), m, n, k, 1, a, lda, b, ldb, 1, c, c0)
#define GEMV(T, I, gemv)                                                                          \
    ((void (*)(int, int, I, I, T, T *, I, T *, I, T, T *, I))gemv)(                               \
        ROW_MAJOR + (ORDER(k, a0, a1) == TRANSPOSED), AS_GIVEN, m, k, 1, a, lda, b, b0, 1, c, c0)

/* BLAS first copies both factors into blocks, which a thin product does not repay. */
enum { THIN = 8, SIDE = 4 };
#define IS_THIN ((m <= THIN || k <= THIN || n <= THIN) && (f64)m * k * n <= 64 * 64 * 64)
#define EACH(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < count; i++)
#define FOUR(at) (*(four *)(at))
VECTOR(four, f64, SIDE)

/* Four columns of so many rows of `c`. The rows of `b` and `c` are contiguous. */
#define ADD_ROWS(rows)                                                                 \
    for (; i + rows <= m; i += rows)                                                   \
        for (i64 j = 0; j + SIDE <= n; j += SIDE) {                                    \
            four sums[rows];                                                           \
            const f64 *from = a + i * a0, *by = b + j, *const end = by + k * b0;       \
            EACH(r, rows) sums[r] = FOUR(c + (i + r) * c0 + j);                        \
            for (; by != end; from += a1, by += b0) EACH(r, rows) sums[r] += from[r * a0] * FOUR(by); \
            EACH(r, rows) FOUR(c + (i + r) * c0 + j) = sums[r];                        \
        }

/* Gives how many columns it has done. */
APART i64 thin_product(i64 m, i64 k, i64 n, const f64 *a, i64 a0, i64 a1,
                       const f64 *b, i64 b0, i64 b1, f64 *c, i64 c0, i64 c1) {
    f64 copy[THIN * THIN];
    if (a1 == 1 && b0 == 1 && k > THIN * SIDE && m * n <= THIN * THIN && n % 2 == 0) {
        for (i64 i = 0; i < m; i++)
            for (i64 j = 0, l; j < n; j += 2) {
                const f64 *from = a + i * a0, *by = b + j * b1;
                four sums[4] = {0};
                for (l = 0; l + 2 * SIDE <= k; l += 2 * SIDE)
                    EACH(r, 4) sums[r] += FOUR(from + l + r / 2 * SIDE) * FOUR(by + r % 2 * b1 + l + r / 2 * SIDE);
                EACH(r, 2) {
                    const four both = sums[r] + sums[r + 2];
                    f64 sum = both[0] + both[1] + both[2] + both[3];
                    for (i64 rest = l; rest < k; rest++) sum += from[rest] * by[r * b1 + rest];
                    c[i * c0 + (j + r) * c1] += sum;
                }
            }
        return n;
    }
    const int rows_overlap = m > 1 && c0 < n && c0 > -n; /* as in the adjoint of a sliding window */
    if (rows_overlap || c1 != 1 || !b0) return 0;
    if ((n % SIDE && n < THIN * SIDE) || (b1 != 1 && k * n > THIN * THIN)) return 0;
    if (b1 != 1) {
        for (i64 l = 0; l < k; l++)
            for (i64 j = 0; j < n; j++) copy[l * n + j] = b[l * b0 + j * b1];
        b = copy, b0 = n;
    }
    i64 i = 0;
    ADD_ROWS(4)
    ADD_ROWS(1)
    return n - n % SIDE;
}

#define DEFINE_PRODUCT(T, gemm, gemv)                                                             \
    APART void product_##T(workspace *w, i64 m, i64 k, i64 n, T *a, i64 a0, i64 a1,               \
                           T *b, i64 b0, i64 b1, T *c, i64 c0, i64 c1) {                          \
        if (n != 1 && (m == 1 || (c0 == 1 && c1 != 1)))                                           \
            return product_##T(w, n, k, m, b, b1, b0, a, a1, a0, c, c1, c0);                      \
        if (is_better_halved(w, m, k, n)) {                                                       \
            const i64 i = m >= k && m >= n ? HALF(m) : 0, l = !i && k >= n ? HALF(k) : 0;         \
            const i64 j = i || l ? 0 : HALF(n);                                                   \
            product_##T(w, i ?: m, l ?: k, j ?: n, a, a0, a1, b, b0, b1, c, c0, c1);              \
            a += i * a0 + l * a1, b += l * b0 + j * b1, c += i * c0 + j * c1;                     \
            return product_##T(w, m - i, k - l, n - j, a, a0, a1, b, b0, b1, c, c0, c1);          \
        }                                                                                         \
        const i64 done = sizeof(T) == sizeof(f64) && n > 1 && IS_THIN                             \
            ? thin_product(m, k, n, (f64 *)a, a0, a1, (f64 *)b, b0, b1, (f64 *)c, c0, c1) : 0;    \
        if (!(n -= done)) return;                                                                 \
        b += done * b1, c += done * c1;                                                           \
        const i64 lda = leading(m, k, a0, a1), ldb = leading(k, n, b0, b1);                       \
        if (w->gemm && lda && (f64)m * k * n >= FEWEST_FOR_BLAS) {                                \
            if (n == 1 && IS_STEP(b0) && IS_STEP(c0))                                             \
                return w->blas_is_64_bit ? GEMV(T, i64, w->gemv) : GEMV(T, int, w->gemv);         \
            if (ldb && c1 == 1 && leading(m, n, c0, 1) == c0 && c0 >= n)                          \
                return w->blas_is_64_bit ? GEMM(T, i64, w->gemm) : GEMM(T, int, w->gemm);         \
        }                                                                                         \
        for (i64 i = 0; i < m; i++) {                                                             \
            i64 j = 0;                                                                            \
            for (; j + 2 < n; j += 3) {                                                           \
                T x = 0, y = 0, z = 0, *from = a + i * a0, *by = b + j * b1;                      \
                for (i64 l = 0; l < k; l++, from += a1, by += b0)                                 \
                    x += *from * by[0], y += *from * by[b1], z += *from * by[2 * b1];             \
                T *to = c + i * c0 + j * c1;                                                      \
                to[0] += x, to[c1] += y, to[2 * c1] += z;                                         \
            }                                                                                     \
            for (; j < n; j++) {                                                                  \
                T x = 0;                                                                          \
                for (i64 l = 0; l < k; l++) x += a[i * a0 + l * a1] * b[l * b0 + j * b1];         \
                c[i * c0 + j * c1] += x;                                                          \
            }                                                                                     \
        }                                                                                         \
    }

DEFINE_PRODUCT(f64, dgemm, dgemv)
DEFINE_PRODUCT(f32, sgemm, sgemv)

/* b = -inverse(a) @ b. The triangle is dense in either order, and `b` is by rows. */
enum { UPPER = 121, AS_STORED = 131, LEFT = 141 };
#define TRSM(I)                                                                                   \
    ((void (*)(int, int, int, int, int, I, I, f64, f64 *, I, f64 *, I))w->dtrsm)(                 \
        ROW_MAJOR, LEFT, UPPER + (is_lower == (a1 == 1)), a1 == 1 ? AS_GIVEN : TRANSPOSED,        \
        AS_STORED, m, n, -1, a, m, b, b0)

INLINE void solve_triangle(workspace *w, i64 m, i64 n, f64 *a, i64 a0, i64 a1, f64 *b, i64 b0, int is_lower) {
    if (m && n) w->blas_is_64_bit ? TRSM(i64) : TRSM(int);
}

/* Outer products wait, so that many of them reach their matrix as one product. */
enum { MOST_WAITING = 32 };
#define QUEUE_BYTES(m, n) (MOST_WAITING * (m + n) * sizeof(f64))

APART void flush_queue(workspace *w, waiting *q) {
    f64 *const right = q->vectors + MOST_WAITING * q->m;
    product_f64(w, q->m, q->count, q->n, q->vectors, 1, q->m, right, q->n, 1, q->c, q->c0, q->c1);
    put_back(w, q->vectors, QUEUE_BYTES(q->m, q->n));
    q->count = 0;
}

INLINE void flush_queues(workspace *w) {
    for (waiting *q = w->queues; q < w->queues + QUEUES; q++)
        if (q->count) flush_queue(w, q);
}

/* Called as `product_f64` is, with k = 1. */
APART void later_product_f64(workspace *w, i64 m, i64 k, i64 n, f64 *a, i64 a0, i64 a1,
                             f64 *b, i64 b0, i64 b1, f64 *c, i64 c0, i64 c1) {
    waiting *q = w->queues, *end = q + QUEUES, *fewest = q;
    for (; q < end && !(q->count && q->c == c && q->c0 == c0 && q->c1 == c1 && q->m == m && q->n == n); q++)
        if (q->count < fewest->count) fewest = q;
    if (q == end) {
        if ((q = fewest)->count) flush_queue(w, q);
        *q = (waiting){(f64 *)take(w, QUEUE_BYTES(m, n)), c, c0, c1, m, n};
    }
    f64 *const left = q->vectors + q->count * m, *const right = q->vectors + MOST_WAITING * m + q->count * n;
    for (i64 i = 0; i < m; i++) left[i] = a[i * a0];
    for (i64 j = 0; j < n; j++) right[j] = b[j * b1];
    if (++q->count == MOST_WAITING) flush_queue(w, q);
}

#define end_waiting() flush_queues(w) /* the generated code passes no workspace */

/* The words are the addresses of the operands, then the sizes, and then the strides. */
INLINE void run_ufunc_loop(i64 loop, i64 words, i64 operands, i64 sizes) {
    i64 *at = (i64 *)words;
    ((void (*)(i64 *, i64 *, i64 *, void *))loop)(at, at + operands, at + operands + sizes, 0);
}
