#include "mqttd/access/hasher.h"

#include <poll.h>

#include "common/password.h"
#include "mqttd/access/account.h"
#include "mqttd/access/admit.h"

/* A CONNECT takes a place, and one more for each PLACE_SIZE bytes. */
enum { PLACES = 16384, PLACE_SIZE = 4 * KIB };

struct source {
    struct bytes key;
    struct list admissions;
    size_t places;
    struct node node;
};

static struct map sources;
static struct list turns;
static size_t places_taken;

static struct {
    uv_work_t work;
    struct admission *admission; /* NULL while the thread is idle */
    struct password_text hash;
    bool matches;
} check;

static size_t places_of(const struct admission *admission)
{
    return 1 + admission->size / PLACE_SIZE;
}

/* One IPv6 host has a whole /64 to choose from. */
static struct source *source_of(const struct remote *remote)
{
    static const uint8_t zeros[8];
    struct bytes key = {(const char *)remote->ip, memcmp(remote->ip, zeros, 8) == 0 ? sizeof(remote->ip) : 8};
    struct source *source = MAP_GET(&sources, key, source, key);
    if (!source) {
        source = NEW(source);
        source->key = bytes_copy(key);
        map_add(&sources, &source->key);
        list_append(&turns, &source->node);
    }
    return source;
}

static struct admission *take(struct source *source, struct node *node)
{
    struct admission *admission = LIST_ITEM(node, admission, node);
    list_remove(&source->admissions, node);
    source->places -= places_of(admission);
    places_taken -= places_of(admission);
    if (!source->places) {
        list_remove(&turns, &source->node);
        map_remove(&sources, &source->key);
        bytes_free(source->key);
        free(source);
    }
    return admission;
}

/* A waiting client is not read, so nothing else would notice. */
static bool has_left(const struct client *client)
{
    return !client || poll(&(struct pollfd){client->connection.fd, POLLRDHUP}, 1, 0) > 0;
}

static struct account *account_of(const struct admission *admission)
{
    return account_find(admission->tenant, admission->connect.username);
}

static void verify(uv_work_t *work)
{
    (void)work;
    check.matches = password_verify(check.hash.text, check.admission->connect.password);
}

static void start_next(struct task *task);
static struct task next = {.run = start_next};

static void on_verified(uv_work_t *work, int status)
{
    (void)work, (void)status;
    struct admission *admission = TAKE(check.admission);
    if (check.matches) {
        account_remember(account_of(admission), check.hash.text, admission->connect.password);
        admit(admission);
    } else {
        admission_finish(admission, MQTT_BAD_CREDENTIALS);
    }
    loop_defer(&next);
}

static void start_next(struct task *task)
{
    (void)task;
    while (!check.admission && turns.first) {
        struct source *source = LIST_HEAD_ITEM(&turns, source, node);
        list_remove(&turns, &source->node);
        list_append(&turns, &source->node);
        struct admission *admission = take(source, source->admissions.first);
        const struct account *account = account_of(admission);
        if (has_left(admission->client)) {
            admission_finish(admission, MQTT_SERVER_BUSY);
        } else if (account_recognises(account, admission->connect.password)) {
            admit(admission);
        } else {
            check.admission = admission;
            snprintf(check.hash.text, sizeof(check.hash.text), "%s",
                     account && account->hash ? account->hash : "");
            uv_queue_work(uv_default_loop(), &check.work, verify, on_verified);
        }
    }
}

static void refuse_the_greediest(struct source *greediest)
{
    LIST_EACH(source, &turns, source, node)
        if (source->places > greediest->places)
            greediest = source;
    admission_finish(take(greediest, greediest->admissions.last), MQTT_SERVER_BUSY);
}

void hasher_check(struct admission *admission)
{
    struct source *source = source_of(&admission->client->connection.remote);
    list_append(&source->admissions, &admission->node);
    source->places += places_of(admission);
    places_taken += places_of(admission);
    while (places_taken > PLACES)
        refuse_the_greediest(LIST_ITEM(turns.last, source, node));
    loop_defer(&next);
}
