/* Products with a compressed matrix. Its pattern has where each row starts, and then the columns.

   Of its entries, a dense matrix along its rows and one along its columns, two are read and the
   third is added to. Each of the dense ones has two strides, and `n` vectors. */

#define SPARSE_PRODUCT(target, start, step, end)                                                    \
    INLINE void target##_of_n(i64 rows, i64 n, const i64 *starts, f64 *entries,                     \
                              f64 *r, i64 r0, i64 r1, f64 *c, i64 c0, i64 c1) {                     \
        const i64 *columns = starts + rows + 1;                                                     \
        for (i64 i = 0; i < rows; i++)                                                              \
            for (i64 j = 0; j < n; j++) {                                                           \
                f64 *const row = r + i * r0 + j * r1, *const first = c + j * c1, held = start;      \
                for (i64 k = starts[i], stop = starts[i + 1]; k < stop; k++) {                      \
                    f64 *const column = first + columns[k] * c0;                                    \
                    step;                                                                           \
                }                                                                                   \
                end;                                                                                \
            }                                                                                       \
    }                                                                                               \
    APART void into_##target(i64 rows, i64 n, const i64 *starts, f64 *entries,                      \
                             f64 *r, i64 r0, i64 r1, f64 *c, i64 c0, i64 c1) {                      \
        if (n == 1 && c0 == 1) target##_of_n(rows, 1, starts, entries, r, r0, 0, c, 1, 0);          \
        else target##_of_n(rows, n, starts, entries, r, r0, r1, c, c0, c1);                         \
    }

SPARSE_PRODUCT(rows, 0, held += entries[k] * *column, *row += held)
SPARSE_PRODUCT(columns, *row, *column += entries[k] * held, )
SPARSE_PRODUCT(entries, *row, entries[k] += held * *column, )
