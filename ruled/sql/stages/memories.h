/* memories: the one value that each call of an analytic function remembers for each partition. */
#pragma once

#include "common/map.h"
#include "ruled/sql/stages/contents.h"

struct memories {
    struct map by_key;
    struct usage *usage;
};

struct value eval_analytic(struct run *run, const struct expr *over);

void memories_release(struct memories *memories);
void memories_save(const struct memories *memories, struct buffer *out);
void memories_load(struct memories *memories, struct reader *saved);
