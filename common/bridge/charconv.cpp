#include <charconv>

extern "C" {
#include "common/bridge/bridge.h"
}

template <typename Number> static bool read_all(const char *text, size_t len, Number *out)
{
    auto [end, failure] = std::from_chars(text, text + len, *out);
    return failure == std::errc() && end == text + len;
}

size_t bridge_write_uint(char *out, size_t size, uint64_t number)
{
    return std::to_chars(out, out + size, number).ptr - out;
}

size_t bridge_write_float(char *out, size_t size, double number, bool without_exponent)
{
    auto format = without_exponent ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(out, out + size, number, format).ptr - out;
}

bool bridge_read_uint(const char *text, size_t len, uint64_t *out)
{
    return read_all(text, len, out);
}

bool bridge_read_float(const char *text, size_t len, double *out)
{
    return read_all(text, len, out);
}
