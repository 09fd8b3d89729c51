/* Run a kernel forward and in reverse for each item of a batch. Items share nothing, so which
   thread takes which changes no result. */
typedef int entry_point(workspace *w, const slot *in, slot *out);

/* A word that differs from item to item: an address, or a number that is loaded from there. */
enum { ADDRESS, NUMBER, SHADOW /* an address too, of memory that is cleared first */ };
typedef struct { i64 position, how, start, step; } moving;

typedef struct {
    entry_point *forward, *reverse;
    slot *found; /* a row for each item: what the two directions give */
    i64 count, grain, threads, width, seeds, row, slopes, moves, claimed, share, status;
    /* Then `width` words for the two directions, the `moves`, and a workspace for the caller and each thread. */
    slot given[];
} batch;

enum { PROBED_SHARE = 256, SHARES_PER_THREAD = 32, ITEM_COST = 16 /* in light passes */ };

INLINE moving *moves_of(batch *b) { return (moving *)(b->given + b->width); }
INLINE workspace **spaces_of(batch *b) { return (workspace **)(moves_of(b) + b->moves); }

static int run_items(batch *b, workspace *w, i64 item, i64 stop, i64 *work) {
    slot given[b->width + 1];
    __builtin_memcpy(given, b->given, b->width * sizeof(slot));
    for (; item < stop; item++) {
        for (const moving *one = moves_of(b); one < moves_of(b) + b->moves; one++) {
            const i64 address = one->start + item * one->step;
            given[one->position].q = one->how == NUMBER ? *(i64 *)address : address;
            if (one->how == SHADOW) __builtin_memset((void *)address, 0, one->step);
        }
        slot *found = b->found + item * b->row;
        int status = b->forward(w, given, found);
        if (status || (status = b->reverse(w, given + b->seeds, found + b->slopes))) return status;
        if ((*work += w->work + ITEM_COST) < LONG_RUN) continue;
        *work = 0; /* no one item may be long enough to look for signals itself */
        if (w->watcher ? is_told_to_stop(w) : w->check_signals()) return INTERRUPTED;
    }
    return DONE;
}

static void claim_items(void *task, i64 thread, int is_caller) {
    batch *b = task;
    workspace *w = spaces_of(b)[thread + 1];
    w->is_on_callers_thread = is_caller;
    for (i64 first, work = 0; !w->must_stop && (first = INCREASE(b->claimed, b->share)) < b->count;) {
        i64 status = run_items(b, w, first, min_of(first + b->share, b->count), &work), none = DONE;
        if (!status) continue;
        __atomic_compare_exchange_n(&b->status, &none, status, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        for (i64 other = 1; other <= b->threads; other++) spaces_of(b)[other]->must_stop = 1;
    }
}

static void watch_for_signals(void *task) {
    workspace *w = spaces_of(task)[0];
    if (!w->is_interrupted) sees_signal(w);
}

/* The first few items run alone, and show whether there is enough work for threads. */
int run_batch(batch *b) {
    workspace **spaces = spaces_of(b), *w = spaces[0];
    const i64 probed = b->claimed = 1 + b->count / PROBED_SHARE, rest = b->count - probed;
    i64 work = 0;
    const int status = run_items(b, w, 0, probed, &work);
    const f64 worthwhile = ((f64)w->work + ITEM_COST) * rest / (b->grain + 1);
    const i64 threads = b->threads = min_of(min_of(b->threads, rest), worthwhile);
    if (status || threads < 2) return status ? status : run_items(b, w, probed, b->count, &work);

    b->share = 1 + rest / (threads * SHARES_PER_THREAD);
    for (i64 k = 1; k <= threads; k++) spaces[k]->watcher = w, spaces[k]->must_stop = 0;
    if (!sees_signal(w) && !in_team(claim_items, watch_for_signals, b, threads, threads)) b->status = NO_MEMORY;
    if (w->thread) w->enter_python(w->thread);
    w->thread = 0;
    for (i64 k = 1; k <= threads; k++) spaces[k]->watcher = 0;
    return w->is_interrupted ? INTERRUPTED : b->status;
}
