/* Threads that claim the parts of a task one by one.

   The caller waits for parts, not for threads, so a late thread holds nobody up. No thread
   outlives its task for long, and a fork finds none to miss. */

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef void part_runner(void *task, long long part, int is_caller);
typedef struct { part_runner *run; void *task; long long parts, claimed, done, holders; } team;

#define INCREASE(counter, by) __atomic_fetch_add(&(counter), by, __ATOMIC_ACQ_REL)

static void claim_parts(team *all, int is_caller) {
    for (long long part; (part = INCREASE(all->claimed, 1)) < all->parts; INCREASE(all->done, 1))
        all->run(all->task, part, is_caller);
}

static void leave_team(team *all) {
    if (INCREASE(all->holders, -1) == 1) free(all);
}

static void *help(void *all) {
    claim_parts(all, 0);
    leave_team(all);
    return 0;
}

/* Gives 0 if there is no memory to start. `watch` is called now and then while the caller waits. */
static int in_team(part_runner *run, void (*watch)(void *), void *task, long long parts, long long threads) {
    team *all = malloc(sizeof(team));
    pthread_attr_t settings;
    if (!all || pthread_attr_init(&settings)) return free(all), 0;
    *all = (team){run, task, parts, .holders = 1};
    pthread_attr_setdetachstate(&settings, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&settings, 1 << 23);
    for (long long k = 1; k < threads && k < parts; k++) {
        pthread_t thread;
        INCREASE(all->holders, 1);
        if (pthread_create(&thread, &settings, help, all)) INCREASE(all->holders, -1);
    }
    pthread_attr_destroy(&settings);
    claim_parts(all, 1);
    for (unsigned turn = 1; __atomic_load_n(&all->done, __ATOMIC_ACQUIRE) < parts; turn++)
        if (sched_yield(), watch && turn % 4096 == 0) watch(task);
    leave_team(all);
    return 1;
}
