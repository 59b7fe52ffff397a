#include "mqttd/net/websocket.h"

enum opcode { CONTINUATION, TEXT, BINARY, CLOSE = 8, PING, PONG };
enum status { GOING_ON, NORMAL_CLOSURE = 1000, PROTOCOL_ERROR = 1002, UNSUPPORTED_DATA = 1003 };
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0f };                            /* the first byte */
enum { MASKED = 0x80, LENGTH = 0x7f, LONGEST_SHORT = 125, LENGTH_16, LENGTH_64 }; /* the second */
enum { MASK_SIZE = 4, LONGEST_HEAD = 2 + 8 + MASK_SIZE };

struct websocket {
    uint8_t head[LONGEST_HEAD], head_len;
    bool in_message;       /* a data frame that was not final has come */
    uint64_t left;         /* of the frame's payload, once its head is whole */
    uint64_t unmasked;     /* and how much of it came before */
    struct buffer control; /* the payload, if it is a control frame */
    enum status status;
};

struct websocket *websocket_new(void)
{
    return NEW(websocket);
}

void websocket_free(struct websocket *websocket)
{
    if (websocket)
        buffer_release(&websocket->control);
    free(websocket);
}

static size_t length_size(uint8_t code)
{
    return code == LENGTH_64 ? 8 : code == LENGTH_16 ? 2 : 0;
}

static void add_frame(struct buffer *out, enum opcode opcode, struct bytes payload)
{
    uint8_t code = payload.len > UINT16_MAX ? LENGTH_64 : (uint8_t)MIN(payload.len, LENGTH_16);
    buffer_add_char(out, (char)(FINAL | opcode));
    buffer_add_char(out, (char)code);
    for (size_t left = length_size(code); left; left--)
        buffer_add_char(out, (char)(payload.len >> 8 * (left - 1)));
    buffer_add(out, payload);
}

void websocket_frame(struct buffer *out, struct bytes data)
{
    add_frame(out, BINARY, data);
}

void websocket_close(const struct websocket *websocket, struct buffer *out)
{
    enum status status = websocket->status ? websocket->status : NORMAL_CLOSURE;
    add_frame(out, CLOSE, (struct bytes){(char[]){(char)(status >> 8), (char)status}, 2});
}

static size_t head_size(const struct websocket *websocket)
{
    return 2 + length_size(websocket->head[1] & LENGTH) + MASK_SIZE;
}

static bool is_control(const struct websocket *websocket)
{
    return (websocket->head[0] & OPCODE) >= CLOSE;
}

/* By the first two bytes. */
static enum status judge_head(const struct websocket *websocket)
{
    const uint8_t *head = websocket->head;
    enum opcode opcode = head[0] & OPCODE;
    if (head[0] & RESERVED || !(head[1] & MASKED) || opcode > PONG)
        return PROTOCOL_ERROR;
    if (is_control(websocket))
        return head[0] & FINAL && (head[1] & LENGTH) <= LONGEST_SHORT ? GOING_ON : PROTOCOL_ERROR;
    if (opcode == TEXT)
        return UNSUPPORTED_DATA;
    return opcode == (websocket->in_message ? CONTINUATION : BINARY) ? GOING_ON : PROTOCOL_ERROR;
}

static void take_head_byte(struct websocket *websocket, uint8_t byte)
{
    websocket->head[websocket->head_len++] = byte;
    if (websocket->head_len == 2)
        websocket->status = judge_head(websocket);
    if (websocket->head_len < head_size(websocket))
        return;
    uint8_t code = websocket->head[1] & LENGTH;
    websocket->unmasked = 0;
    websocket->left = code <= LONGEST_SHORT ? code : 0;
    for (size_t i = 0; i < length_size(code); i++)
        websocket->left = websocket->left << 8 | websocket->head[2 + i];
    if (websocket->left > INT64_MAX)
        websocket->status = PROTOCOL_ERROR;
}

/* `to` may overlap `from` from below. */
static void unmask(struct websocket *websocket, char *to, struct bytes from)
{
    uint8_t mask[sizeof(uint64_t)];
    for (size_t i = 0; i < sizeof(mask); i++)
        mask[i] = websocket->head[websocket->head_len - MASK_SIZE + (websocket->unmasked + i) % MASK_SIZE];
    uint64_t wide_mask, word;
    memcpy(&wide_mask, mask, sizeof(mask));
    size_t at = 0;
    for (; at + sizeof(word) <= from.len; at += sizeof(word)) {
        memcpy(&word, from.data + at, sizeof(word));
        word ^= wide_mask;
        memcpy(to + at, &word, sizeof(word));
    }
    for (; at < from.len; at++)
        to[at] = (char)(from.data[at] ^ mask[at % MASK_SIZE]);
    websocket->unmasked += from.len;
    websocket->left -= from.len;
}

static void end_frame(struct websocket *websocket, struct buffer *out)
{
    enum opcode opcode = websocket->head[0] & OPCODE;
    if (opcode == PING)
        add_frame(out, PONG, buffer_bytes(&websocket->control));
    else if (opcode == CLOSE)
        websocket->status = websocket->control.len == 1 ? PROTOCOL_ERROR : NORMAL_CLOSURE;
    else if (opcode != PONG)
        websocket->in_message = !(websocket->head[0] & FINAL);
    buffer_release(&websocket->control);
    websocket->head_len = 0;
}

bool websocket_unframe(struct websocket *websocket, char *data, size_t *len, struct buffer *out)
{
    struct bytes rest = {data, *len};
    *len = 0;
    while (rest.len && !websocket->status) {
        struct bytes piece = bytes_head(rest, MAX(websocket->left, 1));
        rest = bytes_skip(rest, piece.len);
        if (!websocket->left) {
            take_head_byte(websocket, (uint8_t)piece.data[0]);
        } else if (is_control(websocket)) {
            unmask(websocket, buffer_room(&websocket->control, piece.len), piece);
            websocket->control.len += piece.len;
        } else {
            unmask(websocket, data + *len, piece);
            *len += piece.len;
        }
        if (!websocket->left && websocket->head_len == head_size(websocket))
            end_frame(websocket, out);
    }
    return !websocket->status;
}
