/* Expressions in Lua. One is a light userdata that holds a tag and its node's serial, so the collector never sees it,
 * and it is looked up, never dereferenced. */
#ifndef DGL_BIND_EXPRESSION_H
#define DGL_BIND_EXPRESSION_H

#include "bind/bind.h"
#include "graph/record.h"
#include "ops/catalog.h"

_Static_assert(sizeof(void *) == 8, "an expression is a 64-bit light userdata");

/* No address in user space has these top bits. */
#define DGL_TAG ((uint64_t)0xd6 << 56)
#define DGL_SERIALS ((uint64_t)1 << 56)

/* At least DGL_SERIALS if the value is not an expression. */
static inline uint64_t dgl_serial_at(lua_State *L, int index) {
  return (uint64_t)(uintptr_t)lua_touserdata(L, index) - DGL_TAG;
}

static inline void dgl_push_handle(lua_State *L, const dgl_graph *g, dgl_id id) {
  lua_pushlightuserdata(L, (void *)(uintptr_t)(DGL_TAG + dgl_serial_of(g, id))); // NOLINT(performance-no-int-to-ptr)
}

static inline bool dgl_is_watched(const dgl_graph *g) { return g->options.immediate | g->options.check_validity; }

/* In inspect.c: notes the script's line, or computes the node, as the graph's options ask. */
void dgl_watch(lua_State *L, dgl_graph *g, dgl_id id);

/* For a node that the script has just made. */
static inline int dgl_push_expression(lua_State *L, dgl_graph *g, dgl_id id) {
  dgl_push_handle(L, g, id);
  if (dgl_is_watched(g)) dgl_watch(L, g, id);
  return 1;
}

/* ---- operands.c ---- */

/* The node of an expression, or of a parameter that the current graph already has; else 0. Only a full userdata has
 * both an address and a length. */
DGL_HOT dgl_id dgl_to_known_operand(lua_State *L, const dgl_binding *binding, int index) {
  const dgl_parameter_object *p = lua_touserdata(L, index);
  uint64_t serial = (uint64_t)(uintptr_t)p - DGL_TAG;
  if (serial < DGL_SERIALS) return dgl_node_with_serial(binding->context->graph, serial);
  bool ours = p && lua_rawlen(L, index) == sizeof *p && p->object.owner == binding && p->object.type == DGL_PARAMETER;
  return ours && p->parameter ? dgl_known_parameter(p->parameter) : 0;
}

dgl_id dgl_to_other_operand(lua_State *L, dgl_binding *binding, const char *what, int index);

/* The current graph's node for an expression, a parameter or a tensor; 0 for any other value. A stale one raises. */
DGL_HOT dgl_id dgl_to_operand(lua_State *L, dgl_binding *binding, const char *what, int index) {
  dgl_id id = dgl_to_known_operand(L, binding, index);
  return id ? id : dgl_to_other_operand(L, binding, what, index);
}

bool dgl_is_operand(lua_State *L, const dgl_binding *binding, int index);

/* An expression of the current graph or of a suspended one. */
dgl_id dgl_check_expression(lua_State *L, const char *what, int index, dgl_graph **g);
dgl_id dgl_find_expression(dgl_graph **g, uint64_t serial); /* from *g outwards; 0 if stale */

/* NULL if the value is no parameter. */
dgl_parameter *dgl_to_parameter(lua_State *L, const dgl_binding *binding, const char *what, int index);

/* While the engine is busy, the binding's lists may belong to the call that a finalizer has broken into. */
static inline void dgl_check_lists_free(lua_State *L, const dgl_binding *binding, const char *what) {
  if (binding->context->busy) dgl_check(L, what, dgl_check_idle(binding->context));
}

/* The length of a list, which must have no other keys. */
int32_t dgl_list_length(lua_State *L, const char *what, const char *name, int index);

/* Reads the indices of an `index` argument, or of an `indices` one if `lists`. They last until the next call. */
dgl_indices dgl_check_indices_at(lua_State *L, dgl_binding *binding, const char *what, const char *name, int index,
                                 bool lists);

/* ---- operations.c ---- */

/* The second upvalue of an operation's closure. It repeats the first, to save the fast path a call. */
typedef struct {
  dgl_binding *binding;
  const dgl_entry *entry;
  const void *detail;
} dgl_closure;

void dgl_push_operation(lua_State *L, lua_CFunction function, const dgl_entry *entry, const void *detail);

/* Records the closure's row on the first `inputs` values of the stack and pushes the result, if that is all it takes.
 */
DGL_HOT bool dgl_record_quickly(lua_State *L, const dgl_closure *closure, int inputs) {
  const dgl_binding *binding = closure->binding;
  if (!binding->context) return false;
  dgl_id x[2] = {dgl_to_known_operand(L, binding, 1), inputs > 1 ? dgl_to_known_operand(L, binding, 2) : 1};
  dgl_graph *g = binding->context->graph;
  dgl_id made = x[0] && x[1] ? dgl_graph_add_quickly(g, &(dgl_request){closure->entry->op, inputs, .x = x}) : 0;
  return made && dgl_push_expression(L, g, made);
}

/* Records a row with the arguments on the stack, and pushes the result. */
int dgl_record(lua_State *L, dgl_binding *binding, const char *what, const dgl_entry *entry);
int dgl_record_request(lua_State *L, dgl_binding *binding, const char *what, const dgl_request *r);

/* ---- values.c and graph.c ---- */

int dgl_return_value(lua_State *L, int index);              /* e:value() at 1, or g:forward(e) at 2. It may yield */
dgl_graph *dgl_check_graph(lua_State *L, const char *what); /* the first argument */

/* ---- map.c ---- */

/* True if the read of this expression should yield no values, and go on when the other calls of dgl.map wait too. */
bool dgl_wait_for(lua_State *L, dgl_binding *binding, int index);

/* Whether a dgl.map is running that began after the node was made. */
bool dgl_is_shared_by_calls(const dgl_binding *binding, const dgl_graph *g, dgl_id id);

/* ---- expression.c ---- */

/* Makes the metatable of light userdata dgl's, if something has replaced it. */
void dgl_claim_light_userdata(lua_State *L);

#endif
