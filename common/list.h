/* list: a doubly linked list whose nodes lie inside their items. {0} is an empty list. */
#pragma once

#include "common/base.h"

struct node {
    struct node *prev, *next;
};

struct list {
    struct node *first, *last;
};

/* The item that holds `pointer` as its `member`, or NULL for NULL. */
#define LIST_ITEM(pointer, tag, member) ((struct tag *)list_item(pointer, offsetof(struct tag, member)))
#define LIST_HEAD_ITEM(list, tag, member) LIST_ITEM((list)->first, tag, member)

/* The body may remove and free the current item, but no other. */
#define LIST_EACH(item, list, tag, member)                                           \
    for (struct tag *item = LIST_HEAD_ITEM(list, tag, member), *item##_next_ = NULL; \
         item && (item##_next_ = LIST_ITEM(item->member.next, tag, member), true); item = item##_next_)

static inline void *list_item(struct node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

/* Puts `node` ahead of `next`, or at the end if that is NULL. */
static inline void list_insert(struct list *list, struct node *node, struct node *next)
{
    node->next = next;
    node->prev = next ? next->prev : list->last;
    *(node->prev ? &node->prev->next : &list->first) = node;
    *(next ? &next->prev : &list->last) = node;
}

static inline void list_append(struct list *list, struct node *node)
{
    list_insert(list, node, NULL);
}

static inline void list_remove(struct list *list, struct node *node)
{
    *(node->prev ? &node->prev->next : &list->first) = node->next;
    *(node->next ? &node->next->prev : &list->last) = node->prev;
    *node = (struct node){0};
}

/* For a zeroed or removed node that can be in this list only. */
static inline bool list_holds(const struct list *list, const struct node *node)
{
    return node->prev || list->first == node;
}
