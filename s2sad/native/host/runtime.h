/* The start of every loop kernel: buffers, the tape, and the way back to Python. */

#include <setjmp.h>

typedef long long i64;
typedef int i32;
typedef short i16;
typedef signed char i8;
typedef unsigned u32;
typedef unsigned short u16;
typedef unsigned char u8;
typedef double f64;
typedef float f32;
typedef union { i64 q; f64 d; } slot;

#define APART static __attribute__((noinline, unused))
#define RARELY(condition) __builtin_expect(condition, 0)

/* A kernel returns one of these, or the number of the check that failed. */
enum {
    DONE, INTERRUPTED = -1, NO_MEMORY = -2,
    TANGLED = -3, /* passes that shared threads were not independent */
    MET_NAN = -4  /* in reverse code that has no masks */
};
/* What becomes of a buffer that no variable holds at the end of a loop's pass. */
enum { KEEP, FREE_DATA, FREE_ALL };

typedef struct buffer {
    char *data, *shadow;
    i64 size, origin; /* the origin is the position of an input, or -1 */
    i64 serial;       /* no other has it. An input's is its position plus one */
    i64 sweep;        /* the shadow belongs to this run of the reverse code */
    int disposal;
    char is_lent, is_shared;
    struct buffer *older;
    struct workspace *owner;
    char is_wide; /* it serves passes that run abreast */
} buffer;

/* Where a dict has a key. An owner of 0 marks a free entry. */
typedef struct { i64 owner, key, position; } entry;

/* Pairs of vectors whose outer products are still to be added to `c`: see products.h. */
typedef struct { f64 *vectors, *c; i64 c0, c1, m, n, count; } waiting;

typedef struct chunk { struct chunk *next; i64 size; } chunk;

enum { GRAIN = 64, CLASSES = 256, LARGEST_CHUNK = 1 << 26, SHORT_RUN = 1 << 16, LONG_RUN = 1 << 21 };
enum { ROOT_TABLES = 4, QUEUES = 12 };
/* The reverse code cannot give way to Python, so it has room for frames that are larger. */
enum { MOST_STACK = IS_REVERSE ? 3 << 20 : 1 << 19 };

/* It outlives a call, so that the next one finds its memory mapped. Python sets all before `held`. */
typedef struct workspace {
    i64 exchange[256]; /* what a call-out is passed, and what it returns */
    void *caller;
    i64 threads, grain; /* a thread's part of a loop must have this much work */
    void *(*leave_python)(void);
    void (*enter_python)(void *);
    int (*check_signals)(void);
    void *(*call_function)(void *, const char *, ...);
    void (*drop_reference)(void *);
    void *dgemm, *sgemm, *dgemv, *sgemv, *dtrsm;
    i64 blas_is_64_bit, limit, held, work;
    chunk *chunks, **unused;
    char *next, *end, *tape, *tape_end, *top;
    void *thread;
    buffer *newest, none;
    i64 sweep, serial;
    i64 spare_classes; /* those from here on have no block */
    void *spare[CLASSES];
    entry *entries; /* one hash table serves all dicts */
    i64 entry_count, entry_room;
    struct { i64 n; f64 *table; } roots[ROOT_TABLES];
    waiting queues[QUEUES];
    struct workspace *parent, *helper; /* each part of a shared loop has one; `helper` is the next */
    struct workspace *watcher;         /* on a thread of a team, the one that sees the signals */
    char *cursor;                      /* with `fuel`, where an outlined function takes over and leaves off */
    i64 fuel;
    char *stack; /* where it stood when this thread began its work */
    int is_sharing; /* it runs the first passes of a loop that may get threads */
    volatile int must_stop, is_interrupted, is_on_callers_thread;
    jmp_buf exit;
} workspace;

_Static_assert(sizeof(workspace) <= 8192, "workspace.py reserves this much");

APART void *more_memory(workspace *w, void *old, i64 old_size, i64 size) {
    void *found = size <= w->limit - w->held + old_size ? __builtin_realloc(old, size) : 0;
    if (!found) _longjmp(w->exit, NO_MEMORY);
    w->held += size - old_size;
    return found;
}

APART void next_chunk(workspace *w, i64 size) {
    chunk *one;
    while ((one = *w->unused) && one->size < size + 2 * GRAIN) {
        *w->unused = one->next;
        w->held -= one->size;
        __builtin_free(one);
    }
    if (!one) {
        const i64 total = size + 2 * GRAIN + (w->held < LARGEST_CHUNK ? w->held : LARGEST_CHUNK) + 2048;
        one = *w->unused = more_memory(w, 0, 0, total);
        *one = (chunk){0, total};
    }
    w->unused = &one->next;
    w->next = (char *)(((i64)(one + 1) + GRAIN - 1) & -GRAIN);
    w->end = (char *)one + one->size;
}

/* Sizes are rounded up to three binary digits of grains, so that a freed block fits again. */
INLINE int size_class(i64 *size) {
    const i64 grains = *size ? (*size - 1) / GRAIN : 0;
    const int shift = grains < 8 ? 0 : 61 - __builtin_clzll(grains);
    *size = ((grains >> shift) + 1 << shift) * GRAIN;
    return 4 * shift + (grains >> shift);
}

INLINE char *take(workspace *w, i64 size) {
    if (RARELY(size > w->limit)) _longjmp(w->exit, NO_MEMORY);
    void **spare = w->spare + size_class(&size);
    char *found = *spare;
    if (found) return *spare = *(void **)found, found;
    if (RARELY(w->end - w->next < size)) next_chunk(w, size);
    return (w->next += size) - size;
}

INLINE void put_back(workspace *w, void *block, i64 size) {
    const int class = size_class(&size);
    *(void **)block = w->spare[class];
    w->spare[class] = block;
    if (RARELY(class >= w->spare_classes)) w->spare_classes = class + 1;
}

APART i64 allocate(workspace *w, i64 size, int is_zeroed, int disposal) {
    buffer *made = (buffer *)take(w, sizeof(buffer));
    *made = (buffer){take(w, size), 0, size, -1, ++w->serial, 0, disposal, 0, 0, w->newest, w};
    if (disposal != KEEP) w->newest = made;
    if (is_zeroed) __builtin_memset(made->data, 0, size);
    return (i64)made;
}

/* The old data stays where it is, for the views of it that are still about. */
APART void grow(workspace *w, buffer *one, i64 size) {
    if (size > w->limit) _longjmp(w->exit, NO_MEMORY);
    size = size < GRAIN ? GRAIN : size + size / 2;
    one->data = __builtin_memcpy(take(w, size), one->data, one->size);
    one->size = size;
}

INLINE i64 resize(workspace *w, i64 one, i64 size) {
    if (RARELY(((buffer *)one)->size < size)) grow(w, (buffer *)one, size);
    return one;
}

/* Free the buffers that are newer than `mark`, except for the `count` that are `kept`. */
APART void collect(workspace *w, buffer *mark, int count, const i64 *kept) {
    for (buffer **link = &w->newest, *one; (one = *link) != mark;) {
        int is_kept = 0;
        for (int k = 0; k < count; k++) is_kept |= kept[k] == (i64)one;
        if (is_kept) {
            link = &one->older;
            continue;
        }
        *link = one->older;
        put_back(w, one->data, one->size);
        if (one->disposal == FREE_ALL) put_back(w, one, sizeof(buffer));
    }
}

APART entry *entry_for(workspace *w, i64 owner, i64 key) {
    unsigned long long at = (key + owner * 0x632BE59BD9B4E019) * 0x9E3779B97F4A7C15 >> 24;
    for (entry *one;; at++) {
        one = w->entries + (at & (w->entry_room - 1));
        if (!one->owner || (one->owner == owner && one->key == key)) return one;
    }
}

/* The position of a key. One that is missing gets `fresh`, and is entered unless that is negative. */
APART i64 position_of(workspace *w, i64 owner, i64 key, i64 fresh) {
    if (2 * w->entry_count >= w->entry_room) {
        const entry *old = w->entries, *end = old + w->entry_room;
        const i64 size = (w->entry_room = w->entry_room ? 4 * w->entry_room : 64) * sizeof(entry);
        w->entries = __builtin_memset(take(w, size), 0, size);
        for (; old < end; old++)
            if (old->owner) *entry_for(w, old->owner, old->key) = *old;
    }
    entry *one = entry_for(w, owner, key);
    if (!one->owner && fresh >= 0) *one = (entry){owner, key, fresh}, w->entry_count++;
    return one->owner ? one->position : fresh;
}

APART i64 adopt_input(workspace *w, i64 address, i64 size, i64 origin) {
    buffer *made = (buffer *)take(w, sizeof(buffer));
    *made = (buffer){(char *)address, 0, size, origin, origin + 1};
    return (i64)made;
}

APART void new_shadow(workspace *w, buffer *one) {
    one->shadow = __builtin_memset(take(w, one->size), 0, one->size);
    one->sweep = w->sweep;
    one->is_lent = 0;
}

INLINE i64 shadow_of(workspace *w, buffer *one) {
    if (one->sweep != w->sweep) new_shadow(w, one);
    return (i64)one->shadow;
}

APART void free_shadow(workspace *w, buffer *one) {
    if (one->sweep == w->sweep && !one->is_lent) put_back(w, one->shadow, one->size);
    one->sweep = 0;
}

INLINE void lend_shadow(workspace *w, buffer *one, i64 address) {
    one->shadow = (char *)address;
    one->sweep = w->sweep;
    one->is_lent = 1;
}

#define DEFINE_HAS_NAN(T)                                                      \
    APART int has_nan_##T(const buffer *one) {                                 \
        typedef T several __attribute__((vector_size(LANES * 8), aligned(1))); \
        const char *at = one->shadow, *end = at + one->size;                   \
        __auto_type found = (several){0} != (several){0};                      \
        for (; at + sizeof found <= end; at += sizeof found) found |= *(several *)at != *(several *)at; \
        int any = 0;                                                           \
        for (; at < end; at += sizeof(T)) any |= *(T *)at != *(T *)at;         \
        EACH_LANE(found) any |= found[k];                                      \
        return any;                                                            \
    }
DEFINE_HAS_NAN(f64)
DEFINE_HAS_NAN(f32)

APART char *longer_tape(workspace *w, char *top, i64 extra) {
    /* The C library maps a block of 32 MiB, so it grows with no copy, and costs only what is used. */
    const i64 used = top - w->tape;
    const i64 needed = used + (used < 1 << 27 ? used : used / 8) + extra + 1024; /* room counts as held */
    const i64 size = needed < 1 << 21 || needed > 1 << 25 || w->limit < 1 << 28 ? needed : 1 << 25;
    w->tape = more_memory(w, w->tape, w->tape_end - w->tape, size);
    w->tape_end = w->tape + size;
    return w->tape + used;
}

/* Let Python handle its signals. From the first time on, its other threads can run too. */
APART int sees_signal(workspace *w) {
    if (w->thread) w->enter_python(w->thread);
    w->thread = 0;
    if (!(w->is_interrupted = w->check_signals())) w->thread = w->leave_python();
    return w->is_interrupted;
}

INLINE int is_told_to_stop(workspace *w) {
    if (!w->watcher) return sees_signal(w);
    return w->must_stop || w->watcher->is_interrupted || (w->is_on_callers_thread && sees_signal(w->watcher));
}

APART i64 pause_for_python(workspace *w, i64 fuel) {
    w->work += LONG_RUN - fuel; /* it is all counted in advance, and what is left comes off */
    if (is_told_to_stop(w)) _longjmp(w->exit, INTERRUPTED);
    return LONG_RUN;
}

/* An exception that Python raises here is raised again once the kernel has returned. */
APART void call_python(workspace *w, i64 number) {
    if (w->thread) w->enter_python(w->thread);
    w->thread = 0;
    void *nothing = w->call_function(w->caller, "L", number);
    if (!nothing) _longjmp(w->exit, INTERRUPTED);
    w->drop_reference(nothing);
}

/* Integer functions that cannot trap. Checks elsewhere see to it that their results are right. */
INLINE i64 quotient(i64 x, i64 y) {
    if (y == 0 || y == -1) return x * y;
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

APART i64 power(i64 x, i64 y) {
    i64 result = 1;
    for (; y > 0; y >>= 1, x *= x) result *= y & 1 ? x : 1;
    return result;
}

INLINE i64 sumfits(i64 x, i64 y) { return !__builtin_add_overflow(x, y, &x); }
INLINE i64 differencefits(i64 x, i64 y) { return !__builtin_sub_overflow(x, y, &x); }
INLINE i64 productfits(i64 x, i64 y) { return !__builtin_mul_overflow(x, y, &x); }

#define sum_of(x, y) ((x) + (y))
#define max_of(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))
#define min_of(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))

/* The words of the generated code, which has `w`, `in`, `out`, `top` and `fuel` at hand. */
#define given_q(k) in[k].q
#define given_d(k) in[k].d
#define give_q(k, x) out[k].q = (x)
#define give_d(k, x) out[k].d = (x)
#define adopt(address, size, origin) adopt_input(w, address, size, origin)
#define look_up(owner, key, fresh) position_of(w, owner, key, fresh)
#define nobuffer(_) ((i64)&w->none)
#define data(one) ((i64)((buffer *)(one))->data)
#define size(one) (((buffer *)(one))->size)
#define origin(one) (((buffer *)(one))->origin)
#define serial(one) (((buffer *)(one))->serial)
#define shadow(one) shadow_of(w, (buffer *)(one))
#define lend(one, address) lend_shadow(w, (buffer *)(one), address)
#define drop_shadow(one) free_shadow(w, (buffer *)(one))
#define expect_number(x) if (RARELY((x) != (x))) return MET_NAN
#define expect_numbers(one, itemsize) \
    if (RARELY(itemsize == 8 ? has_nan_f64((buffer *)(one)) : has_nan_f32((buffer *)(one)))) return MET_NAN
#define pass(k, x) w->exchange[k] = (x)
#define call_out(number) call_python(w, number)
#define returned(k) w->exchange[k]
#define receive(one, address) __builtin_memcpy((void *)data(one), (void *)(address), size(one))
#define RESERVE(bytes) if (RARELY(w->tape_end - top < (bytes))) top = longer_tape(w, top, bytes)
/* Work is counted in passes of a loop, each of which is worth a few dozen array elements. */
#define ELEMENTS(count) (1 + (i64)((unsigned long long)(count) / 32))
#define SPEND(amount) if (RARELY((fuel -= (amount)) < 0)) fuel = pause_for_python(w, fuel)
#define FORGET_WAITING(w) ({ for (int k = 0; k < QUEUES; k++) w->queues[k].count = 0; }) /* after Ctrl-C */
#define FRAME ((char *)__builtin_frame_address(0))
#define HAND_OVER(...) {                              \
    w->cursor = top, w->fuel = fuel;                  \
    const int status = __VA_ARGS__;                   \
    if (RARELY(status)) return status;                \
    top = w->cursor, fuel = w->fuel;                  \
}
