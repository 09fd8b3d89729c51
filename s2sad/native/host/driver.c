/* Runs the passes of a kernel. It expects team.h, and REGISTER, a vector's size in bytes.

   A pass's compiled body sees only dense tiles, padded to whole vectors. This file walks the loop
   nest and moves the tiles: strides, broadcasts, gathers, scatters, reductions and threads are all
   here, and all are data in the plan. program.py writes the plan. */

#include <string.h>

typedef long long word;
typedef word stored_word __attribute__((aligned(1)));
enum { AXES = 8, LOOKUPS = 4, ALIGNMENT = 64 };
enum { READ, STORE, SUM, MAX, MIN };
enum { LONGEST_RUN = 1024 }; /* of tiles added into one, so that no sum loses accuracy */

typedef struct { word buffer, start, strides[AXES]; } place;
typedef struct {
    place at;
    word size, action, looks_ahead, lookups;
    struct { place at; word scale, extent; } lookup[LOOKUPS];
} operand;
/* A buffer that a pass combines into. If it has `copies`, parts after the first write there. */
typedef struct { word buffer, size, count, action, is_new, copies, spacing; } target;
typedef struct {
    word body, lanes, rank, row, column, split, parts, waves, threads, operands, targets;
    word extents[AXES], blocks[AXES];
} pass; /* followed by its operands, then its targets */
typedef struct { word items, data, arenas, buffers, passes; } plan; /* then buffers, then passes */

#define OPERANDS(p) ((const operand *)((p) + 1))
#define TARGETS(p) ((const target *)(OPERANDS(p) + (p)->operands))
#define LESSER(x, y) ((x) < (y) ? (x) : (y))

/* Rows of elements in memory. Each is `across` after the last, or if there are `starts`, there. */
typedef struct { char *at; const word *starts; word across, rows, columns, step; } patch;

#define EACH_ROW(work)                                                               \
    for (word r = 0; r < rows; r++, tile += columns) {                               \
        char *const at = base + (starts ? starts[r] : r * across);                   \
        word c = 0;                                                                  \
        work                                                                         \
    }
#define IS_PICKED (starts && columns == 1)
#define EACH_PICKED _Pragma("GCC unroll 4") for (word c = 0; c < rows; c++)
#define PICKED (*(one *)(base + starts[c]))
#define UNPACK(element)                                                              \
    typedef element one __attribute__((aligned(1)));                                 \
    typedef element many __attribute__((vector_size(REGISTER), aligned(1)));         \
    enum { WIDTH = REGISTER / sizeof(element) };                                     \
    element *tile = (element *)memory;                                               \
    char *const base = m->at;                                                        \
    const word *const starts = m->starts;                                            \
    const word across = m->across, rows = m->rows, columns = m->columns, step = m->step;
#define VECTORS for (; c + WIDTH <= columns; c += WIDTH)
#define ELEMENTS for (; c < columns; c++)
#define IN_TILE (*(many *)(tile + c))
#define DENSE (*(many *)(at + c * sizeof(one)))
#define STRIDED (*(one *)(at + c * step))

#define DEFINE_COPIES(element, suffix)                                               \
    static void read_##suffix(char *memory, const patch *m) {                        \
        UNPACK(element)                                                              \
        if (IS_PICKED) EACH_PICKED tile[c] = PICKED;                                 \
        else if (step == 0) EACH_ROW(                                                \
            const element x = STRIDED; const many all = x + (many){0};               \
            VECTORS IN_TILE = all; ELEMENTS tile[c] = x;)                            \
        else if (step == sizeof(element)) EACH_ROW(                                  \
            VECTORS IN_TILE = DENSE; ELEMENTS tile[c] = STRIDED;)                    \
        else EACH_ROW(_Pragma("GCC unroll 4") ELEMENTS tile[c] = STRIDED;)           \
    }                                                                                \
    static void store_##suffix(char *memory, const patch *m) {                       \
        UNPACK(element)                                                              \
        EACH_ROW(                                                                    \
            if (step == sizeof(element)) VECTORS DENSE = IN_TILE;                    \
            ELEMENTS STRIDED = tile[c];)                                             \
    }

#define ONE_SUM(x, y) ((x) + (y))
#define ONE_MAX(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))
#define ONE_MIN(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))
#define CHOOSE(wins, x, y) \
    ((many)(((wins) & (__typeof__(wins))(x)) | (~(wins) & (__typeof__(wins))(y))))
#define MANY_SUM(x, y) ((x) + (y))
#define MANY_MAX(x, y) CHOOSE(((x) > (y)) | ((x) != (x)), x, y)
#define MANY_MIN(x, y) CHOOSE(((x) < (y)) | ((x) != (x)), x, y)

#define DEFINE_COMBINER(element, name, how)                                          \
    static void name(char *memory, const patch *m) {                                 \
        UNPACK(element)                                                              \
        if (IS_PICKED) EACH_PICKED PICKED = ONE_##how(PICKED, tile[c]);              \
        else if (step == 0) EACH_ROW(                                                \
            element total = STRIDED;                                                 \
            if (columns >= 2 * WIDTH) {                                              \
                many lanes = IN_TILE;                                                \
                c = WIDTH;                                                           \
                VECTORS lanes = MANY_##how(lanes, IN_TILE);                          \
                for (int k = 0; k < WIDTH; k++) total = ONE_##how(total, lanes[k]);  \
            }                                                                        \
            ELEMENTS total = ONE_##how(total, tile[c]);                              \
            STRIDED = total;)                                                        \
        else EACH_ROW(                                                               \
            if (step == sizeof(element)) VECTORS DENSE = MANY_##how(DENSE, IN_TILE); \
            ELEMENTS STRIDED = ONE_##how(STRIDED, tile[c]);)                         \
    }

DEFINE_COPIES(unsigned char, 1)
DEFINE_COPIES(unsigned short, 2)
DEFINE_COPIES(unsigned, 4)
DEFINE_COPIES(unsigned long long, 8)
DEFINE_COMBINER(float, sum_4, SUM)
DEFINE_COMBINER(float, max_4, MAX)
DEFINE_COMBINER(float, min_4, MIN)
DEFINE_COMBINER(double, sum_8, SUM)
DEFINE_COMBINER(double, max_8, MAX)
DEFINE_COMBINER(double, min_8, MIN)

static void (*const MOVES[9][5])(char *, const patch *) = {
    [1] = {read_1, store_1},
    [2] = {read_2, store_2},
    [4] = {read_4, store_4, sum_4, max_4, min_4},
    [8] = {read_8, store_8, sum_8, max_8, min_8},
};

static void repeat(char *memory, const void *element, word size, word count) {
    MOVES[size][READ](memory, &(patch){(char *)element, 0, 0, 1, count, 0});
}

static void clear(char *memory, word action, word size, word count) {
    const double wide = action == SUM ? 0 : action == MAX ? -__builtin_inf() : __builtin_inf();
    const float narrow = wide;
    repeat(memory, size == 4 ? (const void *)&narrow : &wide, size, count);
}

static inline char *address(const place *at, char *const *bases, const word *index, word rank) {
    char *found = bases[at->buffer] + at->start;
    for (word axis = 1; axis < rank; axis++) found += index[axis] * at->strides[axis];
    return found;
}

/* Turn a patch into one that goes through the operand's indices: by row, or else by element.
   Returns 0 if one is out of bounds. Each is read once, so another thread cannot swap it. */
static int look_up(patch *m, word *starts, const operand *o, const pass *p, char *const *bases,
                   const word *index) {
    int by_element = 0;
    for (word k = 0; k < o->lookups; k++) by_element |= o->lookup[k].at.strides[p->column] != 0;
    const word outer = by_element ? m->rows : 1, inner = by_element ? m->columns : m->rows;
    const word down = m->across, along = by_element ? m->step : down;
    for (word k = 0; k < o->lookups; k++) {
        const place *by = &o->lookup[k].at;
        const char *found = address(by, bases, index, p->rank);
        const word across = by->strides[p->row], step = by->strides[by_element ? p->column : p->row];
        const word scale = o->lookup[k].scale, extent = o->lookup[k].extent;
        for (word r = 0, *start = starts; r < outer; r++)
            for (word c = 0; c < inner; c++, start++) {
                word i = *(const volatile stored_word *)(found + r * across + c * step);
                if ((size_t)i >= extent && (size_t)(i += extent) >= extent) return 0;
                *start = (k ? *start : r * down + c * along) + i * scale;
            }
    }
    m->starts = starts;
    if (by_element) m->rows *= m->columns, m->columns = 1;
    return 1;
}

/* Ask for the rows that the next tile will look up: a processor cannot guess them.
   It is inlined because GCC drops calls to a function that only prefetches. */
static inline __attribute__((always_inline)) void
look_ahead(const operand *o, const pass *p, char *const *bases, const word *index) {
    const place *by = &o->lookup[0].at;
    const word rows = p->blocks[p->row], across = by->strides[p->row], scale = o->lookup[0].scale;
    const word length = p->blocks[p->column] * o->at.strides[p->column];
    if (index[p->row] + 2 * rows > p->extents[p->row]) return;
    const char *next = address(by, bases, index, p->rank) + rows * across;
    const char *base = address(&o->at, bases, index, p->rank);
    for (word r = 0; r < rows; r++) {
        const char *start = base + *(const stored_word *)(next + r * across) * scale;
        for (word k = 0; k < length; k += ALIGNMENT) __builtin_prefetch(start + k, 0, 2);
        __builtin_prefetch(start + length - 1, 0, 2);
    }
}

/* Returns 0 if an index or a check in the body failed. */
static int walk(const pass *p, char *const *bases, const word *first, const word *stop) {
    const word n = p->operands, rank = p->rank, row = p->row, column = p->column;
    const word room = (p->blocks[row] * p->blocks[column] + 15) / 16 * 16;
    const operand *const operands = OPERANDS(p);
    word space[(n + 1) * room + ALIGNMENT / sizeof(word)], index[AXES], age = 0;
    word *const tiles = (word *)(((size_t)space + ALIGNMENT - 1) & -(size_t)ALIGNMENT);
    word *const starts = tiles + n * room;
    char *pointers[n];
    patch held[n]; /* what each tile stands for, while it is good for the next trip too */
    for (word j = 0; j < n; j++) held[j].at = 0;
    memcpy(index, first, sizeof index);

    for (word axis = rank; axis > 0;) {
        const word rows = LESSER(p->blocks[row], stop[row] - index[row]);
        const word columns = LESSER(p->blocks[column], stop[column] - index[column]);
        const word count = rows * columns, padding = -count & (p->lanes - 1);
        const int is_stale = ++age % LONGEST_RUN == 0;
        for (word j = 0; j < n; j++) {
            const operand *o = operands + j;
            char *const tile = (char *)(tiles + j * room);
            char *const at = address(&o->at, bases, index, rank);
            patch *m = held + j;
            pointers[j] = tile;
            if (o->looks_ahead) look_ahead(o, p, bases, index);
            if (m->at == at && m->rows == rows && m->columns == columns && !is_stale) continue;
            if (m->at && o->action != READ) MOVES[o->size][o->action](tile, m);
            *m = (patch){at, 0, o->at.strides[row], rows, columns, o->at.strides[column]};
            if (!padding && !o->lookups && m->step == o->size &&
                (rows == 1 || m->across == columns * o->size)) {
                pointers[j] = at, m->at = 0;
            } else if (o->action == READ) {
                if (o->lookups && !look_up(m, starts, o, p, bases, index)) return 0;
                MOVES[o->size][READ](tile, m);
                if (padding) repeat(tile + count * o->size, tile, o->size, padding);
                if (o->lookups) m->at = 0;
            } else if (o->action != STORE) {
                clear(tile, o->action, o->size, count + padding);
            }
        }
        if (!((int (*)(char *const *, word))p->body)(pointers, (count + padding) / p->lanes))
            return 0;
        for (word j = 0; j < n; j++) {
            const operand *o = operands + j;
            if (!held[j].at || !(o->lookups || o->action == STORE)) continue;
            if (o->lookups && !look_up(held + j, starts, o, p, bases, index)) return 0;
            MOVES[o->size][o->action](pointers[j], held + j);
            held[j].at = 0;
        }
        for (axis = rank - 1; axis > 0 && (index[axis] += p->blocks[axis]) >= stop[axis]; axis--)
            index[axis] = first[axis];
    }
    for (word j = 0; j < n; j++)
        if (held[j].at && operands[j].action != READ)
            MOVES[operands[j].size][operands[j].action](pointers[j], held + j);
    return 1;
}

typedef struct {
    const pass *p;
    char *const *bases;
    word buffers, wave, failed;
} job;

static char *copy_of(const target *t, char *const *bases, word part) {
    return bases[t->copies] + (part - 1) * t->spacing;
}

static int run_part(const job *work, word part) {
    const pass *p = work->p;
    const word block = p->blocks[p->split], extent = p->extents[p->split];
    const word trips = (extent + block - 1) / block;
    word first[AXES] = {0}, stop[AXES];
    char *bases[work->buffers];
    memcpy(bases, work->bases, sizeof bases);
    memcpy(stop, p->extents, sizeof stop);
    first[p->split] = trips * part / p->parts * block;
    stop[p->split] = LESSER(extent, trips * (part + 1) / p->parts * block);
    for (const target *t = TARGETS(p); t < TARGETS(p) + p->targets; t++)
        if (part && t->spacing)
            clear(bases[t->buffer] = copy_of(t, bases, part), t->action, t->size, t->count);
    return walk(p, bases, first, stop);
}

static void take_turn(void *task, word turn, int is_caller) {
    job *work = task;
    if (!run_part(work, work->wave + turn * work->p->waves)) INCREASE(work->failed, 1);
}

static int run_wave(const pass *p, char *const *bases, word buffers, word wave) {
    job work = {p, bases, buffers, wave};
    const word parts = (p->parts - wave + p->waves - 1) / p->waves;
    return in_team(take_turn, 0, &work, parts, p->threads) && !work.failed;
}

static int run_pass(const pass *p, char *const *bases, word buffers) {
    const target *const targets = TARGETS(p), *const end = targets + p->targets;
    for (const target *t = targets; t < end; t++)
        if (t->is_new) clear(bases[t->buffer], t->action, t->size, t->count);
    if (p->parts == 1) return walk(p, bases, (word[AXES]){0}, p->extents);
    for (word wave = 0; wave < p->waves; wave++)
        if (!run_wave(p, bases, buffers, wave)) return 0;
    for (const target *t = targets; t < end; t++)
        for (word part = 1; t->spacing && part < p->parts; part++)
            MOVES[t->size][t->action](copy_of(t, bases, part),
                                      &(patch){bases[t->buffer], 0, 0, 1, t->count, t->size});
    return 1;
}

/* `arrays` is a Python tuple of NumPy arrays, of which the first are arenas. The plan says where
   in those objects their items and data are: asking Python would take longer than a small kernel. */
int run(const plan *all, const char *arrays) {
    const word(*buffers)[2] = (const word(*)[2])(all + 1);
    char *bases[all->buffers];
    for (word j = 0; j < all->buffers; j++) {
        const char *array = ((char *const *)(arrays + all->items))[buffers[j][0]];
        size_t data = *(const size_t *)(array + all->data);
        if (buffers[j][0] < all->arenas) data = (data + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
        bases[j] = (char *)data + buffers[j][1];
    }
    const pass *p = (const pass *)(buffers + all->buffers);
    for (word k = 0; k < all->passes; k++, p = (const pass *)(TARGETS(p) + p->targets))
        if (!run_pass(p, bases, all->buffers)) return 0;
    return 1;
}
