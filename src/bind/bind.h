/* What the files of the Lua binding share. Every function of the binding is a closure whose first upvalue is the
 * Lua state's one dgl_binding. The binding raises errors only while it holds nothing that could leak. */
#ifndef DGL_BIND_BIND_H
#define DGL_BIND_BIND_H

#include <lauxlib.h>
#include <lua.h>

#include "base/number.h"
#include "base/shape.h"
#include "train/ranks.h"

/* How long the current graph has gone on growing. */
typedef struct {
  uint64_t graph, updates;
  size_t nodes; /* at the last update */
  bool told;    /* the script is warned once */
} dgl_growth;

typedef struct {
  dgl_context *context;       /* NULL once the Lua state is closing */
  size_t collected_at;        /* the engine's bytes when the collector was last told about them */
  uint64_t definitions;       /* numbers blocks and defined operations */
  struct dgl_map *map;        /* the innermost dgl.map with a call running */
  DGL_ARRAY(uint32_t) missed; /* nodes that its calls wait for, and that earlier plans left without a value */
  uint64_t backward_passes;
  dgl_growth growth;
  dgl_ranks ranks;
  /* Room for the lists of one call. It belongs to the Lua state, so raising an error leaks nothing. */
  DGL_ARRAY(uint32_t) ids;
  DGL_ARRAY(int32_t) starts;
  DGL_ARRAY(int32_t) indices;
  DGL_ARRAY(uint64_t) words;
} dgl_binding;

int luaopen_dgl_core(lua_State *L);

/* The Lua state's context, for the program that embeds it. It lasts until finalizers set after this call have run. */
dgl_context *dgl_require_context(lua_State *L);

/* Pushes the Lua state's binding, or nil if dgl has not been required. */
dgl_binding *dgl_push_binding(lua_State *L);

/* ---- errors.c ---- */

/* Raises at the script's own line, skipping C frames and dgl's Lua modules. The format is printf's. */
_Noreturn void dgl_raise(lua_State *L, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Pushes "file:line: " for the innermost frame that is neither C nor one of dgl's Lua modules, or "". */
void dgl_push_script_position(lua_State *L);

/* Raises "what: the engine's message" unless the status is DGL_OK. `what` may be NULL. */
void dgl_check(lua_State *L, const char *what, dgl_status status);

/* A short description of any value for a message, such as `2.5`, `"abc"`, `nil` or `a table`. It calls no metamethod.
 */
typedef struct {
  char s[64];
} dgl_description;
dgl_description dgl_describe(lua_State *L, int index);

static inline dgl_binding *dgl_binding_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static inline dgl_binding *dgl_open_binding(lua_State *L) {
  dgl_binding *binding = dgl_binding_of(L);
  if (!binding->context) dgl_raise(L, "dgl has been closed");
  return binding;
}

static inline dgl_context *dgl_context_of(lua_State *L) { return dgl_open_binding(L)->context; }

/* ---- objects.c ---- */

typedef enum { DGL_TENSOR, DGL_PARAMETER, DGL_MODEL, DGL_TRAINER, DGL_INITIALIZER, DGL_GRAPH } dgl_class;

/* Every full userdata starts with this. The owner's address, which no other library's userdata holds, identifies it
 * in a third of the time that a metatable check takes. */
typedef struct {
  const dgl_binding *owner;
  dgl_class type;
} dgl_object;

static inline void *dgl_to_object(lua_State *L, const dgl_binding *binding, int index, dgl_class type) {
  if (lua_type(L, index) != LUA_TUSERDATA || lua_rawlen(L, index) < sizeof(dgl_object)) return NULL;
  dgl_object *object = lua_touserdata(L, index);
  return object->owner == binding && object->type == type ? object : NULL;
}

/* "a tensor" and so on, or NULL if the value is none of these objects. */
const char *dgl_object_noun(lua_State *L, int index);

/* Raises "what: expected a tensor, got ...". */
void *dgl_check_object(lua_State *L, const char *what, int index, dgl_class type);

/* Pushes a zeroed userdata of `bytes`, header included, with its class's metatable. */
void *dgl_new_object(lua_State *L, dgl_class type, size_t bytes, int uservalues);
void *dgl_new_bare_object(lua_State *L, dgl_class type, size_t bytes, int uservalues); /* only the header is set */

/* Pushes a class's metatable, which is made on first use and is hidden from scripts. */
void dgl_push_metatable(lua_State *L, dgl_class type);

/* Sets the functions, as closures over the binding, in the table on top of the stack. */
void dgl_set_functions(lua_State *L, const luaL_Reg *functions);

/* Sets fields of the table on top of the stack to the functions of these names in one of dgl's Lua modules, which is
 * loaded at the first call. `names` ends in NULL. */
void dgl_set_lua_functions(lua_State *L, const char *module, const char *const *names);

/* Gives a class its metamethods, and its methods both as `__index` and in the metatable's field `methods`. */
void dgl_define_class(lua_State *L, dgl_class type, const luaL_Reg *metamethods, const luaL_Reg *methods);

/* ---- memory.c ---- */

/* Collects garbage if the engine's memory, which the collector cannot see, has grown enough. Call it where a finalizer
 * may safely run, before making something that can be large. */
void dgl_pace_collector(lua_State *L);

/* lua_call with the engine busy. Any allocation may run a finalizer, which then can change no graph and use none of the
 * binding's lists. */
void dgl_call_undisturbed(lua_State *L, dgl_context *context, int arguments, int results);

/* If memory ran out, collects garbage, frees what was kept for later, and returns true: the call deserves a second try.
 * The engine is busy meanwhile, so finalizers change no graph. They may release a parameter or a trainer. */
bool dgl_collect_to_retry(lua_State *L, dgl_status status);

/* dgl_check, for a call that changes nothing when it fails. */
#define DGL_CHECK_RETRYING(L, what, call)                                                                              \
  do {                                                                                                                 \
    dgl_status status_ = (call);                                                                                       \
    if (status_ != DGL_OK) dgl_check(L, what, dgl_collect_to_retry(L, status_) ? (call) : status_);                    \
  } while (0)

/* Tensors lie in Lua's heap, outside the count, but no single one may pass the limit. */
static inline void dgl_check_tensor_fits(lua_State *L, const dgl_shape *shape, size_t bytes) {
  const dgl_context *context = dgl_binding_of(L)->context;
  if (context && context->env.limit && bytes > context->env.limit)
    dgl_raise(L, "out of memory: a tensor of the shape %s would pass the memory_limit of %.0f MB",
              dgl_shape_text(shape).s, dgl_megabytes(context->env.limit));
}

/* For messages: what the graph holds, or "" if that is little. */
typedef struct {
  char s[128];
} dgl_graph_note;
dgl_graph_note dgl_note_on_graph(dgl_graph *g);

/* After each update and each read, these warn a script that seems never to start a new graph. */
void dgl_mind_update(lua_State *L);
void dgl_mind_read(lua_State *L, dgl_graph *g);

/* ---- arguments.c: each raises an error that starts with `what` and names `name` ---- */

lua_Integer dgl_check_integer(lua_State *L, const char *what, const char *name, int index, lua_Integer least,
                              lua_Integer most);
double dgl_check_number(lua_State *L, const char *what, const char *name, int index); /* strings are refused */
double dgl_check_number_in(lua_State *L, const char *what, const char *name, int index, dgl_range range);
bool dgl_check_boolean(lua_State *L, const char *what, const char *name, int index);
const char *dgl_check_string(lua_State *L, const char *what, const char *name, int index); /* without NUL bytes */
dgl_shape dgl_check_shape(lua_State *L, const char *what, int index);
void dgl_push_shape(lua_State *L, const dgl_shape *shape);

/* Checks that the value is nil or a table whose keys are all in `known`, which ends in NULL. An unknown key's error
 * names the nearest known one. */
void dgl_check_options(lua_State *L, const char *what, int index, const char *const *known);

/* The known name that a misspelt one most likely means; NULL if there are none. */
const char *dgl_nearest_name(const char *name, const char *const *known);

/* Pushes an option and returns true, or pushes nothing if it is absent. */
bool dgl_push_option(lua_State *L, int index, const char *name);
double dgl_number_option(lua_State *L, const char *what, int index, const char *name, dgl_range range, double fallback);

/* ---- tensor.c and nested.c ---- */

/* The values are part of the userdata, so the collector sees their size. */
typedef struct {
  dgl_object object;
  dgl_shape shape;
  uint32_t edits; /* counts the calls of `set`, for the blocks that capture it */
  float values[];
} dgl_tensor;

/* Pushes a tensor whose values are undefined. */
dgl_tensor *dgl_new_tensor(lua_State *L, const dgl_shape *shape);

/* Pushes the value at `index` as a tensor: the tensor itself, or a new one from a number or a table. With a shape, a
 * number fills it, a flat table must have its size, and a nested table or a tensor must have that shape. */
const dgl_tensor *dgl_push_as_tensor(lua_State *L, const char *what, int index, const dgl_shape *shape);

/* ---- block.c ---- */

/* For reads that do not compute in the current graph, and so would not notice. A template would keep what they gave. */
void dgl_check_untraced(lua_State *L, const char *what);

/* ---- model.c ---- */

typedef struct {
  dgl_object object;
  dgl_parameter *parameter; /* NULL once collected */
} dgl_parameter_object;

/* ---- Each of these is a closure over the binding, called with the module's table as its one argument. ---- */

int dgl_open_errors(lua_State *L);
int dgl_open_arguments(lua_State *L);
int dgl_open_settings(lua_State *L);
int dgl_open_memory(lua_State *L);
int dgl_open_tensor(lua_State *L);
int dgl_open_model(lua_State *L); /* leaves a parameter's own methods in its metatable's field `methods` */
int dgl_open_files(lua_State *L); /* adds to those methods */
int dgl_open_initializers(lua_State *L);
int dgl_open_trainer(lua_State *L);
int dgl_open_graph(lua_State *L);
int dgl_open_operations(lua_State *L);
int dgl_open_catalog(lua_State *L);
int dgl_open_inspection(lua_State *L);
int dgl_open_custom(lua_State *L);
int dgl_open_text(lua_State *L);
int dgl_open_values(lua_State *L);
int dgl_open_sparse(lua_State *L);
int dgl_open_expression(lua_State *L); /* adds operators, operations and __index to parameters and tensors */
int dgl_open_block(lua_State *L);
int dgl_open_map(lua_State *L);
int dgl_open_system(lua_State *L);
int dgl_open_workers(lua_State *L);
int dgl_open_ranks(lua_State *L);

#endif
