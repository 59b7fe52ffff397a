#include "mqttd/routing/interest.h"

/* The chain as a list, whose .last is never needed. */
static struct list chain_of(struct tenant *tenant, struct bytes filter)
{
    struct interest *first = trie_get(&tenant->filters, filter);
    return (struct list){.first = first ? &first->node : NULL};
}

void interest_add(struct tenant *tenant, struct bytes filter, struct interest *interest)
{
    struct list chain = chain_of(tenant, filter);
    list_insert(&chain, &interest->node, chain.first);
    trie_set(&tenant->filters, filter, interest);
}

void interest_remove(struct tenant *tenant, struct bytes filter, struct interest *interest)
{
    struct list chain = chain_of(tenant, filter);
    list_remove(&chain, &interest->node);
    trie_set(&tenant->filters, filter, LIST_HEAD_ITEM(&chain, interest, node));
}
