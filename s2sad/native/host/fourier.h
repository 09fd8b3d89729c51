/* Discrete Fourier transforms of lengths that have no prime factor above 5, by Stockham's method.

   A call through NumPy costs several times what a short transform does. */


INLINE i64 smooth(i64 n) {
    for (int prime = 2; prime <= 5; prime++)
        while (n > 0 && n % prime == 0) n /= prime;
    return n == 1;
}

/* The real parts of exp(-2 pi i k / n), and then the imaginary ones. A few tables are kept. */
APART f64 *roots_of_unity(workspace *w, i64 n) {
    for (int k = 0; k < ROOT_TABLES; k++)
        if (w->roots[k].n == n) return w->roots[k].table;
    if (w->roots[0].n) put_back(w, w->roots[0].table, 16 * w->roots[0].n);
    __builtin_memmove(w->roots, w->roots + 1, sizeof w->roots - sizeof w->roots[0]);
    f64 *table = (f64 *)take(w, 16 * n);
    w->roots[ROOT_TABLES - 1].n = n;
    for (i64 k = 0; k < n; k++) {
        const f64 angle = -6.283185307179586 * k / n;
        const int is_mirror = 2 * k > n;
        table[k] = is_mirror ? table[n - k] : __builtin_cos(angle);
        table[n + k] = is_mirror ? -table[2 * n - k] : __builtin_sin(angle);
    }
    return w->roots[ROOT_TABLES - 1].table = table;
}

#define EACH(j, from) _Pragma("GCC unroll 5") for (int j = from; j < radix; j++)
#define BUTTERFLY(T) {                                                                          \
    T a[5], b[5], u[5], v[5];                                                                   \
    EACH(j, 0) a[j] = *(T *)(x + q + j * apart), b[j] = *(T *)(xi + q + j * apart);             \
    if (radix == 2) {                                                                           \
        u[0] = a[0] + a[1], v[0] = b[0] + b[1], u[1] = a[0] - a[1], v[1] = b[0] - b[1];         \
    } else if (radix == 4) {                                                                    \
        const T ea = a[0] + a[2], eb = b[0] + b[2], fa = a[0] - a[2], fb = b[0] - b[2];         \
        const T ga = a[1] + a[3], gb = b[1] + b[3], ha = a[1] - a[3], hb = b[1] - b[3];         \
        u[0] = ea + ga, v[0] = eb + gb, u[1] = fa + hb, v[1] = fb - ha;                         \
        u[2] = ea - ga, v[2] = eb - gb, u[3] = fa - hb, v[3] = fb + ha;                         \
    } else EACH(k, 0) {                                                                         \
        u[k] = a[0], v[k] = b[0];                                                               \
        EACH(j, 1) {                                                                            \
            const f64 *root = roots + j * k % radix * part;                                     \
            u[k] += a[j] * root[0] - b[j] * root[n], v[k] += a[j] * root[n] + b[j] * root[0];   \
        }                                                                                       \
    }                                                                                           \
    *(T *)(y + q) = u[0], *(T *)(yi + q) = v[0];                                                \
    EACH(k, 1) {                                                                                \
        *(T *)(y + q + k * width) = u[k] * c[k] - v[k] * s[k];                                  \
        *(T *)(yi + q + k * width) = u[k] * s[k] + v[k] * c[k];                                 \
    }                                                                                           \
}

/* One pass from x to y. Earlier passes have dealt with the factor `done` of the length n. */
INLINE void butterflies(int radix, i64 n, i64 done, i64 inner, const f64 *roots,
                        f64 *x, f64 *xi, f64 *y, f64 *yi) {
    const i64 part = n / radix, width = done * inner, apart = part * inner;
    for (i64 at = 0; at < part; at += done) {
        f64 c[5], s[5];
        EACH(k, 1) c[k] = roots[at * k], s[k] = roots[n + at * k];
        i64 q = 0;
        for (; q <= width - LANES; q += LANES) BUTTERFLY(reals)
        for (; q < width; q++) BUTTERFLY(f64)
        x += width, xi += width, y += radix * width, yi += radix * width;
    }
}

/* Along the middle axis of an array whose imaginary parts follow all of its real parts. */
APART void transform_in_place(workspace *w, f64 *data, i64 outer, i64 n, i64 inner, int is_inverse) {
    const i64 block = n * inner, total = outer * block;
    const f64 *roots = roots_of_unity(w, n);
    f64 *spare = (f64 *)take(w, 16 * block);
    for (f64 *first = data; first < data + total; first += block) {
        /* Exchanging the parts on both sides gives the inverse transform. */
        f64 *x = first + is_inverse * total, *xi = first + !is_inverse * total;
        f64 *y = spare, *yi = spare + block, *other;
        for (i64 done = 1, radix; done < n; done *= radix) {
#define PASS(factor) butterflies(radix = factor, n, done, inner, roots, x, xi, y, yi)
            const i64 left = n / done;
            left % 4 == 0 ? PASS(4) : left % 2 == 0 ? PASS(2) : left % 3 == 0 ? PASS(3) : PASS(5);
            other = x, x = y, y = other, other = xi, xi = yi, yi = other;
        }
        if (x == spare) __builtin_memcpy(y, x, 8 * block), __builtin_memcpy(yi, xi, 8 * block);
    }
    put_back(w, spare, 16 * block);
}

#define transform(address, ...) transform_in_place(w, (f64 *)(address), __VA_ARGS__)
