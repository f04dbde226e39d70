/* What a call of a block depends on, as words in the binding's `words`. Calls with equal words trace equal nodes. */
#ifndef DGL_BIND_DESCRIBE_H
#define DGL_BIND_DESCRIBE_H

#include "bind/expression.h"

/* The upvalues of a block. KNOWN is a weak table: true for a value that never matters, false for a function that may do
 * anything, and for any other function the fields that it uses of each upvalue. */
enum { DGL_BLOCK_STATE = 2, DGL_BLOCK_FUNCTION, DGL_BLOCK_KNOWN, DGL_BLOCK_KEPT };

/* To compare more captured values than this takes longer than to call the function. */
enum { DGL_MOST_CAPTURED = 256 };

typedef struct {
  lua_State *L;
  dgl_binding *binding;
  int room;    /* for captured values. Below 0, the description is not complete */
  int keeper;  /* if not 0, inputs get no nodes, and the table here gets all that is described by its address */
  int visited; /* the tables and functions in `seen` */
  const void *seen[DGL_MOST_CAPTURED];
} dgl_describer;

static inline void dgl_start_describing(dgl_describer *d, lua_State *L, dgl_binding *binding, int room, int keeper) {
  d->L = L;
  d->binding = binding;
  d->room = room;
  d->keeper = keeper;
  d->visited = 0;
  binding->words.count = 0;
}

static inline void dgl_add_word(lua_State *L, dgl_binding *b, uint64_t word) {
  if (b->words.count == b->words.capacity)
    dgl_check(L, "block", dgl_reserve(&b->context->env, &b->words, b->words.count + 1));
  b->words.at[b->words.count++] = word;
}

static inline void dgl_add_id(lua_State *L, dgl_binding *b, dgl_id id) {
  if (b->ids.count == b->ids.capacity) dgl_check(L, "block", dgl_reserve(&b->context->env, &b->ids, b->ids.count + 1));
  b->ids.at[b->ids.count++] = id;
}

/* An input goes by its type, and its node is added to the binding's `ids`. */
static inline void dgl_describe_input(lua_State *L, dgl_binding *b, dgl_id id) {
  dgl_add_id(L, b, id);
  dgl_add_word(L, b, (uintptr_t)dgl_node_at(b->context->graph, id)->kind->type);
}

/* Expressions and tensors are inputs, but for the product of a parameter's factors, which a stand-in would hide. */
bool dgl_is_input(lua_State *L, const dgl_binding *binding, int index);

/* A table goes by its contents, among which there may be inputs. */
void dgl_describe_argument(dgl_describer *d, int index);

/* A table or function goes by its address, and by all that can be reached from it. */
void dgl_describe_captured(dgl_describer *d, int index);

/* For each of the first upvalues of a block's function, what it last held if that was an object whose address says all
 * about it. The uservalue of the block's state keeps these alive. */
enum { DGL_MOST_SETTLED = 32 };

typedef struct {
  const void *address[DGL_MOST_SETTLED];
} dgl_settled;

/* The same for the block's own function, on the hot path. */
void dgl_describe_own_function(dgl_describer *d, dgl_settled *settled);

int dgl_call_block(lua_State *L); /* in block.c */

#endif
