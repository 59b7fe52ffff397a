/* record: the units that links carry and stores keep.
 *
 * A record is a msgpack array: its type, then integers and byte strings in the order of its layout in
 * record.c. Absent trailing fields read as zero and extra ones are skipped, so a layout may grow at its end.
 * Batches and rows are stored: their numbers and layouts never change otherwise. */
#pragma once

#include "proto/message.h"

enum record_type {
    /* In a batch of the feed. */
    RECORD_TIME = 1,    /* arrival time of what follows */
    RECORD_ORIGIN = 2,  /* sender of what follows */
    RECORD_PUBLISH = 3, /* a message's flags, topic, payload and properties */
    RECORD_MARKER = 4,  /* a change to the rules, in force from here on */

    /* In a lease or a stored segment. */
    RECORD_ROW = 5,

    /* mqttd to ruled. */
    RECORD_BATCH = 6,
    /* ruled to mqttd. */
    RECORD_RESUME = 7,
    RECORD_CREDIT = 8,
    RECORD_CONFIRM = 9,

    /* ruled to a worker, and back. */
    RECORD_DEFINE = 10,
    RECORD_FORGET = 11,
    RECORD_LEASE = 12,
    RECORD_VERDICT = 13,

    /* A link's own. */
    RECORD_FRAME = 14,
    RECORD_HELLO = 15,
    RECORD_BYE = 16,
    RECORD_CALL = 17,
    RECORD_REPLY = 18,

    /* Within a row. */
    RECORD_ERRAND = 19,

    RECORD_TYPES,
};

struct time_record {
    int64_t time;
};

struct marker_record {
    struct bytes change; /* packed; see catalog.h */
};

/* Each publish and marker in it takes the next sequence number, from .first to .last. A batch is sent,
 * stored and skipped whole. */
struct batch_record {
    uint64_t epoch, first, last;
    uint64_t rules;   /* digest of the rules in force at its start */
    uint64_t durable; /* mqttd keeps it until it is confirmed */
    struct bytes records;
};

/* Everything of this epoch up to this sequence number. It says nothing of other epochs. */
struct position {
    uint64_t epoch, sequence;
};

/* Starts the feed, from the oldest batch that none of the positions covers. */
struct resume_record {
    struct bytes positions; /* an array of struct position, perhaps unaligned */
    uint64_t credit;
};

/* mqttd may send a batch while its credit is above zero, and pays the length of its .records. */
struct credit_record {
    uint64_t bytes;
};

/* One result of a rule, for one action. For a republish, .message is what to publish and the rest is empty.
 * Any other row of a window has the window's end as .message.time.
 */
struct row {
    struct message message; /* what it came from, with the row's key as .id, and .payload only if needed */
    struct bytes body;      /* as JSON; or the payload untouched, from a rule without SQL */
    struct bytes exact;     /* as a packed value, if .body does not read back the same */
    struct bytes rule;
    int64_t queued;      /* by the steady clock */
    struct bytes resent; /* a row record that takes its place in a queue for resending, if that differs */
};

/* What a flow's call has beside its body: see errand.h. */
struct errand {
    int64_t timeout_ms;
    uint64_t method, reads_answer, reply_limit;
    struct bytes host;    /* in place of the connection's, if it is not empty */
    struct bytes target;  /* a path and a query, percent-encoded */
    struct bytes headers; /* names and values in turn, each ending in a NUL */

    /* ruled's own. */
    int64_t patience_ms; /* from when it was queued; 0 if it waits for as long as its target is away */
    struct bytes run;    /* what goes on once it has an answer */
};

/* Comes before a target's first lease and whenever it changes. Leases already given keep the old one. */
struct define_record {
    uint64_t target;                /* REPUBLISH_TARGET is never defined */
    struct bytes connector_id;      /* targets with the same id and document share one open connector */
    struct bytes connector, action; /* their documents, as JSON */
};

enum { REPUBLISH_TARGET = 0 };

struct forget_record {
    uint64_t target;
};

/* One driver call. Its worker answers with exactly one verdict record, unless the link is lost. */
struct lease_record {
    uint64_t id, target, count;
    uint64_t ordered; /* no row may be delivered after one that is to be tried again */
    struct bytes rows;
};

enum verdict {
    VERDICT_DELIVERED,   /* the target has it, and a power cut would not undo that */
    VERDICT_UNAVAILABLE, /* not the row's fault: no connection, too busy, a refused login, a missing table */
    VERDICT_RETRY,       /* the target failed on it, and the row may be the cause */
    VERDICT_REJECTED,    /* it can never be delivered */
    VERDICT_UNTRIED,     /* held back, to keep order behind a row that failed */
};

struct verdict_record {
    uint64_t lease;
    struct bytes verdicts;   /* one byte a row; empty if all were delivered */
    struct bytes reasons;    /* text ending in NUL, for each row that failed; the last serves for the rest */
    uint64_t retry_after_ms; /* if the target said so */
    struct bytes replies;    /* reply records, in order, each with its row's place as .id */
};

enum { LARGEST_ROW_REPLY = 4 * MIB }; /* packed */

struct frame_record {
    uint64_t session, sequence;
};

struct hello_record {
    uint64_t version, role;
    struct bytes name, about;
};

struct call_record {
    uint64_t id;
    struct bytes method, arguments;
};

struct reply_record {
    uint64_t id, code;
    struct bytes body; /* the packed result, or the error's message */
};

struct record {
    enum record_type type;
    struct bytes whole; /* its encoding */
    union {
        struct time_record time;
        struct origin origin;
        struct message publish;
        struct marker_record marker;
        struct row row;
        struct batch_record batch;
        struct resume_record resume;
        struct credit_record credit;
        struct position confirm; /* ruled has checkpointed this far */
        struct define_record define;
        struct forget_record forget;
        struct lease_record lease;
        struct verdict_record verdict;
        struct frame_record frame;
        struct hello_record hello;
        struct call_record call;
        struct reply_record reply;
        struct errand errand;
    };
};

/* `fields` points at the struct that `struct record` has for this type. */
void record_write(struct buffer *out, enum record_type type, const void *fields);

/* Takes the first record off *rest, and borrows from it. False at the end, and at damage, which leaves *rest
 * not empty. */
MUST_USE bool record_read(struct bytes *rest, struct record *out);

/* A row as a value: what templates and columns read. Text that is not JSON gives a string. */
struct value row_value(const struct row *row, struct arena *arena);
/* Its JSON, if it is known to be an object without being parsed; else .data is NULL. */
struct bytes row_object_text(const struct row *row);
