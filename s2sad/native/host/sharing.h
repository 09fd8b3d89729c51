/* Share the passes of a loop among threads.

   The first few passes run alone, to learn what one costs and to let flags settle. The rest are cut
   into equal parts, each with a workspace of its own: a tape, and a copy of the shadow of each
   buffer that it only reads. Those are added up in order, so timing never changes a result. */

enum { FEWEST_PASSES = 4, PROBED_SHARE = 128 };

/* `kinds` has a letter for each of the variables in `io`. */
enum {
    REAL_SUM = 'd', WHOLE_SUM = 'q', FLAG = 'f', UNCHANGED = 'u',
    WRITTEN = 'w', /* a buffer, whose one shadow serves all parts */
    LOWEST = 'l', HIGHEST = 'h' /* a pair of addresses: the stretch of a buffer that was used */
};
typedef int passes(workspace *w, const slot *in, slot *io, i64 first, i64 stop);

typedef struct {
    workspace *w, **helpers;
    passes *run;
    const slot *in;
    const char *kinds;
    slot *io; /* a row for each part, and then one for the first passes */
    int *statuses;
    i64 width, probed, count, parts;
} split;

APART i64 copy_of_shadow(workspace *w, buffer *one, i64 itemsize) {
    if (one->is_shared) return (i64)one->shadow;
    const i64 found = position_of(w, (i64)one, itemsize, -1);
    if (found >= 0) return found;
    return position_of(w, (i64)one, itemsize, (i64)__builtin_memset(take(w, one->size), 0, one->size));
}

#define own_shadow(one, itemsize, _) \
    (w->parent && ((buffer *)(one))->owner != w ? copy_of_shadow(w, (buffer *)(one), itemsize) : shadow(one))
#define TOUCH(low, high, at) low = min_of(low, (i64)(at)), high = max_of(high, (i64)(at))
#define ADD_ALL(T, to, from, bytes) for (i64 k = 0; k < (bytes) / sizeof(T); k++) ((T *)to)[k] += ((T *)from)[k]

static void add_shadows(workspace *w, workspace *helper) {
    for (entry *copy = helper->entries; helper->entry_count; copy++) {
        buffer *one = (buffer *)copy->owner;
        if (!one) continue;
        const i64 total = shadow_of(w, one);
        if (copy->key == sizeof(f64)) ADD_ALL(f64, total, copy->position, one->size);
        else ADD_ALL(f32, total, copy->position, one->size);
        put_back(helper, (void *)copy->position, one->size);
        copy->owner = 0, helper->entry_count--;
    }
}

static void run_part(void *task, i64 part, int is_caller) {
    const split *s = task;
    workspace *w = s->helpers[part];
    const i64 each = (s->count - s->probed) / s->parts, extra = (s->count - s->probed) % s->parts;
    const i64 first = s->probed + part * each + min_of(part, extra);
    w->is_on_callers_thread = is_caller, w->stack = FRAME;
    FORGET_WAITING(w);
    int status = _setjmp(w->exit);
    if (!status) status = s->run(w, s->in, s->io + part * s->width, first, first + each + (part < extra));
    if (!status && HAS_WAITING) flush_queues(w);
    for (i64 k = 0; !status && k < s->width; k++)
        if (s->kinds[k] == FLAG && s->io[part * s->width + k].q != s->io[s->parts * s->width + k].q) status = TANGLED;
    s->statuses[part] = status;
    /* Later parts began from a wrong state, and might never end. An earlier one may yet be the cause. */
    while (status && ++part < s->parts) s->helpers[part]->must_stop = 1;
}

static void watch_for_signals(void *task) {
    workspace *w = ((split *)task)->w;
    if (!w->is_interrupted) sees_signal(w);
}

static void find_helpers(workspace *w, workspace **found, i64 parts) {
    workspace **link = &w->helper;
    for (i64 part = 0; part < parts; found[part++] = *link, link = &(*link)->helper) {
        if (!*link) {
            *link = __builtin_memset(more_memory(w, 0, 0, sizeof(workspace)), 0, sizeof(workspace));
            __builtin_memcpy(*link, w, __builtin_offsetof(workspace, held));
            (*link)->parent = (*link)->watcher = w;
            start_over(*link, part + 1);
        }
    }
}

/* Runs the parts, and adds their sums to `io`. */
static int run_parts(split *s, slot *io) {
    workspace *w = s->w;
    __builtin_memcpy(s->io + s->parts * s->width, io, s->width * sizeof(slot));
    for (i64 part = 0; part < s->parts; part++) {
        workspace *helper = s->helpers[part];
        w->held -= helper->held;
        helper->must_stop = 0;
        helper->work = helper->fuel = SHORT_RUN, helper->sweep = w->sweep, helper->limit = w->limit / s->parts;
        for (slot *to = s->io + part * s->width, *from = io; from < io + s->width; to++, from++) {
            const char kind = s->kinds[from - io];
            *to = kind == REAL_SUM ? (slot){.d = -0.0} : kind == WHOLE_SUM ? (slot){0}
                : kind == LOWEST ? (slot){__LONG_LONG_MAX__} : kind == HIGHEST ? (slot){0} : *from;
        }
    }
    w->is_interrupted = 0;
    const int has_run = in_team(run_part, watch_for_signals, s, s->parts, s->parts);
    int status = has_run ? DONE : NO_MEMORY;
    for (i64 part = 0; part < s->parts; part++) {
        const workspace *helper = s->helpers[part];
        w->held += helper->held, w->work += helper->work - helper->fuel;
        if (!status) status = s->statuses[part];
    }
    if (w->is_interrupted) return INTERRUPTED;
    for (i64 part = 0; !status && part < s->parts; part++)
        for (i64 k = 0; k < s->width; k++) {
            const slot found = s->io[part * s->width + k];
            if (s->kinds[k] == REAL_SUM) io[k].d += found.d;
            if (s->kinds[k] == WHOLE_SUM && __builtin_add_overflow(io[k].q, found.q, &io[k].q)) status = TANGLED;
        }
    return status;
}

static int stretches_overlap(const split *s) {
    const i64 all = (s->parts + 1) * s->width;
    for (i64 a = 0; a < all; a++)
        for (i64 b = 0; s->kinds[a % s->width] == LOWEST && b < a - a % s->width; b++)
            if (s->kinds[b % s->width] == LOWEST && s->io[a].q <= s->io[b + 1].q && s->io[b].q <= s->io[a + 1].q)
                return 1;
    return 0;
}

static int run_first(workspace *w, passes *run, const slot *in, slot *io, i64 probed) {
    w->is_sharing = 1;
    const int status = run(w, in, io, 0, probed);
    w->is_sharing = 0;
    return status;
}

#define SPLIT(s, probed, parts)                                                       \
    const i64 width = __builtin_strlen(kinds);                                        \
    workspace *helpers[parts];                                                        \
    slot rows[(parts + 1) * width + 1];                                               \
    int statuses[parts];                                                              \
    split s = {w, helpers, run, in, kinds, rows, statuses, width, probed, count, parts}; \
    find_helpers(w, helpers, parts)

#if !IS_REVERSE

INLINE void push(workspace *w, i64 word) {
    char *top = w->cursor;
    RESERVE(sizeof word);
    *(i64 *)top = word;
    w->cursor = top + sizeof word;
}

APART int in_parts(workspace *w, passes *run, const slot *in, slot *io, const char *kinds, i64 count,
                   i64 probed, i64 parts, int has_reverse) {
    SPLIT(s, probed, parts);
    const int status = run_parts(&s, io);
    if (status || stretches_overlap(&s)) return status ? status : TANGLED;
    if (!has_reverse) return DONE;
    i64 written = 0;
    for (i64 part = 0; part < parts; part++) push(w, helpers[part]->cursor - helpers[part]->tape);
    for (i64 k = 0; k < width; k++)
        if (kinds[k] == WRITTEN) push(w, io[k].q), written++;
    push(w, written), push(w, probed), push(w, parts);
    return DONE;
}

/* `weight` is the work in a pass that no inner loop counts. `copied` is the bytes of shadow for each part. */
APART int share(workspace *w, passes *run, const slot *in, slot *io, const char *kinds, i64 count,
                int may_split, i64 weight, i64 copied, int has_reverse, i64 abreast) {
    const i64 before = w->work - w->fuel;
    const i64 few = (1 + count / PROBED_SHARE / abreast) * abreast; /* whole groups, as in reverse */
    const i64 probed = may_split && w->threads > 1 && count >= FEWEST_PASSES ? min_of(few, count) : count;
    int status = probed < count ? run_first(w, run, in, io, probed) : run(w, in, io, 0, count);
    if (!status && probed < count) {
        const f64 work = ((f64)(w->work - w->fuel - before) / probed + weight) * (count - probed);
        const f64 worthwhile = w->grain ? work / (w->grain + ELEMENTS(copied)) : count;
        const i64 parts = min_of(min_of(w->threads, count - probed), worthwhile);
        if (parts > 1) return in_parts(w, run, in, io, kinds, count, probed, parts, has_reverse);
        status = run(w, in, io, probed, count);
    }
    if (has_reverse && !status) push(w, 0); /* passes that gave up have left `cursor` stale */
    return status;
}

#else

INLINE i64 pop(workspace *w) { return *(i64 *)(w->cursor -= sizeof(i64)); }

APART int share(workspace *w, passes *run, const slot *in, slot *io, const char *kinds, i64 count) {
    const i64 parts = pop(w);
    if (!parts) return run(w, in, io, 0, count);
    const i64 probed = pop(w), written = pop(w);
    buffer **shared = (buffer **)(w->cursor -= written * sizeof(i64));
    SPLIT(s, probed, parts);
    for (i64 k = 0; k < written; k++) shadow_of(w, shared[k]), shared[k]->is_shared = 1;
    for (i64 part = parts - 1; part >= 0; part--) {
        helpers[part]->cursor = helpers[part]->tape + pop(w);
        if (helpers[part]->entry_count) helpers[part]->entry_count = helpers[part]->entry_room = 0; /* after Ctrl-C */
    }
    const int status = run_parts(&s, io);
    for (i64 k = 0; k < written; k++) shared[k]->is_shared = 0;
    if (status) return status;
    for (i64 part = 0; part < parts; part++) add_shadows(w, helpers[part]);
    return run_first(w, run, in, io, probed);
}

#endif
