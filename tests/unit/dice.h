/* A seeded generator, so that a property test fails the same way each time. */
#pragma once

#include "common/base.h"

struct dice {
    uint64_t state;
};

/* SplitMix64. */
static inline uint64_t dice_next(struct dice *dice)
{
    uint64_t z = dice->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline size_t dice_below(struct dice *dice, size_t limit)
{
    return dice_next(dice) % limit;
}

#define DICE_PICK(dice, array) ((array)[dice_below(dice, ARRAY_LEN(array))])
