/* named: the rows of a block's query, headers, tags or fields. */
#pragma once

#include "ruled/flow/block.h"

/* The value is a template, one of the value kinds, or else a constant. */
struct named {
    const char *name;
    struct value value;
    unsigned type; /* for those whose table has one */
    const struct operand *operand;
};

#define NAMED_FIELDS                                                                \
    FIELD(named, name, .required = true, .min = 1, .max = 256, .doc = "Its name."), \
        FIELD(named, value, .required = true, .doc = "A template, or a value of any kind.")

extern const struct field named_fields[];

#define EACH_NAMED(each, list)                                                                          \
    for (struct named *each = (list).items; each && each < (struct named *)(list).items + (list).count; \
         each++)

MUST_USE bool named_prepare(struct setup *setup, const char *field, struct tables list);
MUST_USE bool named_prepare_value(struct setup *setup, const char *field, struct value given,
                                  const struct operand **out);
/* The value as a template shows it, and empty if there is none. It fails the block if it returns false. */
MUST_USE bool named_text(struct visit *visit, const struct named *named, struct bytes *out);
