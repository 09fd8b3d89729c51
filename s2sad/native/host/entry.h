/* What Python calls in a loop kernel. The generated code defines `sweep`. */
APART int sweep(workspace *w, const slot *in, slot *out);

/* `rank` is its place among a workspace and its helpers. */
APART void start_over(workspace *w, i64 rank) {
    while (w->spare_classes) w->spare[--w->spare_classes] = 0;
    __builtin_memset(w->roots, 0, sizeof w->roots);
    w->unused = &w->chunks;
    w->next = w->end = 0;
    w->cursor = w->tape;
    w->newest = 0;
    w->entry_count = w->entry_room = 0;
    w->work = SHORT_RUN;
    w->serial = __INT_MAX__ + (rank << 44);
    if (w->helper) start_over(w->helper, rank + 1);
}

int run(workspace *w, const slot *in, slot *out) {
    if (IS_REVERSE) w->sweep++, FORGET_WAITING(w);
    else start_over(w, 0);
    w->stack = FRAME, w->is_sharing = 0;
    int status = _setjmp(w->exit);
    if (!status) status = sweep(w, in, out);
    if (w->thread) w->enter_python(w->thread);
    w->thread = 0;
    return status;
}

void release(workspace *w) {
    if (w->helper) release(w->helper), __builtin_free(w->helper), w->helper = 0;
    for (chunk *one; (one = w->chunks); __builtin_free(one)) w->chunks = one->next;
    __builtin_free(w->tape);
    w->tape = w->tape_end = 0;
    w->held = 0;
}
