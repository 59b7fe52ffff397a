/* journal: mqttd's store, and its group commit.
 *
 * Modules add statements to journal_store() and then say how soon they need them. One commit is under way at
 * a time, and the next covers all that came meanwhile. Commits are numbered; that number is a ticket. */
#pragma once

#include "common/list.h"
#include "common/store.h"

struct journal_hooks {
    void (*before_commit)(void); /* the last chance to add to it */
    void (*after_commit)(void);
};

MUST_USE bool journal_open(const struct journal_hooks *hooks, struct error *err);
void journal_finish(void); /* commits and calls back now, blocking; for shut-down */
void journal_close(void);
struct store *journal_store(void);

uint64_t journal_ticket(void);     /* of the commit that will hold what is added now */
uint64_t journal_ask(void);        /* the same, and has that commit made as soon as may be */
void journal_ask_soon(void);       /* has it made within about a second */
bool journal_has(uint64_t ticket); /* true for 0 */

struct waiter {
    void (*run)(struct waiter *waiter);
    uint64_t ticket; /* 0 unless it is waiting */
    struct node node;
};

/* Asks for that commit, which must not be done yet, and runs the waiter after it. */
void journal_wait(struct waiter *waiter, uint64_t ticket);
void journal_cancel(struct waiter *waiter); /* waiting or not */

bool journal_is_tight(void);   /* the store is near its bound */
bool journal_is_full(void);    /* it is at its bound, or cannot be written */
bool journal_is_behind(void);  /* so much waits for the disk that senders should pause */
bool journal_is_swamped(void); /* so much more that what cannot pause must be left out */
