/* reading: the JSON payload. Its `seq` names the device and numbers that device's readings; every second
 * reading is hot (temp > 80). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { READING_SIZE = 189, READING_MAX_DEVICES = 9000 };

struct reading {
    uint32_t device, number;
};

static inline bool reading_is_hot(uint32_t number)
{
    return number % 2;
}

/* Fills READING_SIZE bytes. reading_renumber() then turns them into any other reading of that device. */
void reading_write(char *text, uint32_t device);
void reading_renumber(char *text, uint32_t number);

/* Says which reading has arrived, and fails the run unless every field is right. A filtered row holds
 * device, temp, ts and seq alone. The order of keys is free, and the text may be quoted in an envelope. */
struct reading reading_check(const char *text, size_t size, bool filtered);
