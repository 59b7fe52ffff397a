/* operators: arithmetic and comparison. Integers are exact from -2^63 to 2^64-1, and floats are finite. */
#pragma once

#include "ruled/sql/run.h"

typedef __int128 wide;

static inline bool is_integer(struct value value)
{
    return value.type == VALUE_INT || value.type == VALUE_UINT;
}

static inline wide wide_of(struct value integer)
{
    return integer.type == VALUE_UINT ? (wide)integer.large : (wide)integer.integer;
}

static inline double real_of(struct value number)
{
    return number.type == VALUE_FLOAT ? number.real
           : number.type == VALUE_INT ? (double)number.integer
                                      : (double)number.large;
}

/* These fail for a result that a value cannot hold. */
struct value integer_result(struct run *run, wide integer);
struct value whole_result(struct run *run, double whole); /* as an integer */
struct value float_result(struct run *run, double real);

struct value calculate(struct run *run, enum arithmetic op, struct value left, struct value right);

/* As SQL compares: `outcomes` is a set of enum outcome, and text is converted to meet a number. */
bool compare(struct run *run, unsigned outcomes, struct value left, struct value right);

/* Below, at or above 0. Nothing is converted, but numbers go by value; other types follow them. */
int order_of(struct run *run, struct value left, struct value right);

int order_of_numbers(struct value left, struct value right);

/* Without conversion: 1, 1.0 and '1' all differ. */
bool is_same(struct run *run, struct value left, struct value right);
bool is_among(struct run *run, struct value value, struct value array);

bool is_like(struct run *run, struct bytes text, struct bytes pattern);

/* A copy with its keys in byte order. */
struct value sorted_by_key(struct run *run, struct value object);
