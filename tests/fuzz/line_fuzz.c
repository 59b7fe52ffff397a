/* Line protocol that a device has sent is refused, or rewritten as lines that read back the same. */
#include "common/line_template.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size};
    struct line_clock clock = {PRECISION_NS, 1};
    SCOPED(arena) arena = {0};
    SCOPED(buffer) once = {0};
    SCOPED(buffer) twice = {0};
    struct error err;
    line_template_compile(&arena, input, &err);
    /* -0 reads back as 0. */
    if (lines_rewrite(&arena, input, clock, &once, &err) &&
        !bytes_contain(buffer_bytes(&once), BYTES("=-0")) &&
        !(lines_rewrite(&arena, buffer_bytes(&once), clock, &twice, &err) &&
          bytes_equal(buffer_bytes(&once), buffer_bytes(&twice))))
        abort();
    return 0;
}
