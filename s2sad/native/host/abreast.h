/* What loops need whose passes run abreast. A mask has the lanes that take part in a statement. */

#define LANE COUNTING(lanes, 0)
#define EACH_ACTIVE(mask) for (unsigned left = BITS(mask), k; left && (k = __builtin_ctz(left), 1); left &= left - 1)
#define WHERE(mask, x, y) SELECT(lanes, lanes, mask, x, y)

INLINE f64 total_of(reals x) {
    VECTOR(pair, f64, 2)
    const union { reals all; pair pairs[LANES / 2]; } u = {x};
    pair sum = u.pairs[0];
    if (LANES > 2) sum += u.pairs[1 % (LANES / 2)];
    if (LANES > 4) sum += u.pairs[2 % (LANES / 2)] + u.pairs[3 % (LANES / 2)];
    return sum[0] + sum[1];
}

INLINE i64 most_of(lanes x, lanes mask) {
    i64 most = 0;
    EACH_ACTIVE(mask) most = max_of(most, x[k]);
    return most;
}

INLINE lanes sumfits_lanes(lanes x, lanes y) { return ((x + y ^ x) & (x + y ^ y)) >= 0; }
INLINE lanes differencefits_lanes(lanes x, lanes y) { return ((x ^ y) & (x - y ^ x)) >= 0; }
INLINE lanes productfits_lanes(lanes x, lanes y) {
    lanes fits = ((x + (1LL << 31) | y + (1LL << 31)) >> 32) == 0;
    EACH_ACTIVE(~fits) fits[k] = productfits(x[k], y[k]);
    return fits;
}

INLINE i64 allocate_wide(workspace *w, i64 size, int is_zeroed, int disposal) {
    buffer *made = (buffer *)allocate(w, min_of(size, 1LL << 56) * LANES, is_zeroed, disposal);
    made->is_wide = 1;
    return (i64)made;
}

/* The address that each lane uses. `start` is the buffer's data or its shadow. */
#define is_wide(one) (((buffer *)(one))->is_wide)
#define PLACES(T, start, has_lanes, offsets) \
    ((i64)(start) + ((has_lanes) ? (offsets) * LANES + LANE : (offsets)) * (i64)sizeof(T))
#define PLACES_APART(T, start, buffers, offsets, mask) ({                                  \
    const lanes all = buffers, at = offsets;                                               \
    lanes found = {0};                                                                     \
    EACH_ACTIVE(mask) {                                                                    \
        const i64 one = all[k];                                                            \
        found[k] = start + (is_wide(one) ? at[k] * LANES + k : at[k]) * (i64)sizeof(T);    \
    }                                                                                      \
    found;                                                                                 \
})

#define IS_RUN(T, places, mask) !BITS(~(mask) | (places != places[0] + LANE * (i64)sizeof(T)))
#define FETCH(V, T, places, mask) ({                    \
    const lanes at = WHERE(mask, places, (i64)w - (lanes){0}); \
    V x;                                                \
    EACH_LANE(x) x[k] = *(T *)at[k];                    \
    x;                                                  \
})
#define FETCH_RUN(V, T, places, mask) (IS_RUN(T, places, mask) ? *(V *)places[0] : FETCH(V, T, places, mask))
#define PUT(V, T, places, mask, sign, value) { const V x = value; EACH_ACTIVE(mask) *(T *)places[k] sign x[k]; }
#define PUT_RUN(V, T, places, mask, sign, value) \
    if (IS_RUN(T, places, mask)) *(V *)places[0] sign value; else PUT(V, T, places, mask, sign, value)

/* The stretch of memory that each lane has used through one access. */
typedef struct { lanes low, high; } stretches;
#define UNUSED ((stretches){__LONG_LONG_MAX__ - (lanes){0}, {0}})

INLINE void reach(stretches *used, lanes places, lanes mask) {
    used->low = WHERE(mask & (places < used->low), places, used->low);
    used->high = WHERE(mask & (places > used->high), places, used->high);
}

APART int lanes_meet(stretches x, stretches y) {
    unsigned met = 0;
    EACH_LANE(x.low) met |= BITS((y.low <= x.high[k]) & (y.high >= x.low[k])) & ~(1 << k);
    return met;
}
