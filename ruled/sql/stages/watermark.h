/* watermark: holds records until no earlier one can come, and passes them on in the order of their own times.
 *
 * A timestamp far from those before it does not move the watermark. Its record is held as a suspect, until
 * an ordinary one shows it to be a stray, or more suspects show that the stream has really moved. */
#pragma once

#include "common/vector.h"
#include "ruled/sql/stages/records.h"

struct feed;

enum { WITNESSES = 3 }; /* suspects in a row that are believed */

struct held;

struct stream_time {
    int64_t highest;  /* of its accepted timestamps */
    int64_t trusted;  /* the same, or where it has been shown to resume */
    int64_t lead;     /* the most by which one of them was ahead of its arrival */
    int64_t accepted; /* how many */
    bool has_leapt;
    struct held *suspects[WITNESSES];
    uint32_t suspect_count;
};

/* {0} is before the first row. */
struct watermark {
    int64_t time;
    struct stream_time streams[SQL_MAX_RELATIONS];
    VECTOR(struct held *) heap; /* the earliest first */
    int64_t arrivals, held_bytes;
    bool is_forced; /* by its bound of bytes, beyond where the streams have brought it */
};

bool watermark_offer(struct feed *feed, struct value record,
                     int64_t time); /* false if the record has failed */

void watermark_release(struct watermark *mark); /* leaves it {0} */
void watermark_save(const struct watermark *mark, struct buffer *out);
void watermark_load(struct watermark *mark, struct reader *saved);
