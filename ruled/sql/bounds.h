/* bounds: how large a rule may be, and what it may spend on one message. docs/sql.md lists them. */
#pragma once

#include "common/base.h"

enum {
    SQL_MAX_LEN = 256 * KIB,
    SQL_MAX_NESTING = 256, /* of operators, calls and brackets; a run of ANDs or ORs is one level */
    SQL_MAX_FIELDS = 1024,
    SQL_MAX_RANGE = 100000,
    SQL_MAX_ROWS = 100000,
    SQL_MAX_MEMORY = 256 * MIB,
    SQL_MAX_CHECK_MS = 1000, /* what is left unchecked then fails on its first message */
    SQL_MAX_RELATIONS = 8,
    SQL_MAX_CELLS = 4096,

    WINDOW_MAX_DAYS = 3660,
    WINDOW_MAX_HOPS = 10000,
    WINDOW_MAX_EMPTY = 100,    /* windows without rows that are emitted across one gap */
    WINDOW_MAX_ROWS = 1000000, /* that a join or unnest() makes of one window */
    WINDOW_MAX_WORK = 1 * GIB, /* to emit one */
    STATE_MAX_GROUPS = 500000, /* and as many partitions */
    STATE_MAX_BYTES = 256 * MIB,
    STATE_MAX_HELD = 64 * MIB, /* of rows that wait for the watermark */

    /* Work is counted in bytes read or made; a value or an operation counts as WORK_PER_VALUE bytes. */
    SQL_MAX_WORK = 128 * MIB,
    SQL_MAX_FOLDING = 1 * MIB, /* for the constants of one text, as it is compiled */
    WORK_PER_VALUE = 16,
    WORK_PER_LIKE_STEP = 8,
    WORK_PER_MICROSECOND = 64, /* of processor time, in libraries whose work cannot be counted */
    WORK_PER_FLOAT = 128,      /* that is written with a set number of decimals */
};
