/* The engine's memory, which Lua's collector cannot see: getting it back in time, and telling the script where it is.
 */
#include <stdio.h>

#include "bind/bind.h"
#include "graph/memory.h"
#include "graph/node.h"

/* ---- Collecting ---- */

static void collect(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT);
  dgl_binding_of(L)->collected_at = dgl_context_of(L)->env.used;
}

/* Whole collections, because steps never reach an old model in the generational mode that `lua5.4` starts in. One takes
 * time in proportion to Lua's heap, so it waits until the engine has grown by as much. */
void dgl_pace_collector(lua_State *L) {
  const size_t least_growth = 8 << 20;
  dgl_binding *binding = dgl_binding_of(L);
  size_t used = dgl_context_of(L)->env.used;
  binding->collected_at = DGL_MIN(binding->collected_at, used);
  size_t growth = used - binding->collected_at;
  if (growth < DGL_MAX(least_growth, binding->collected_at / 2)) return;
  if (lua_gc(L, LUA_GCISRUNNING) == 1 && growth >> 10 >= (size_t)lua_gc(L, LUA_GCCOUNT)) collect(L);
}

void dgl_call_undisturbed(lua_State *L, dgl_context *context, int arguments, int results) {
  context->busy = true;
  int status = lua_pcall(L, arguments, results, 0);
  context->busy = false;
  if (status != LUA_OK) lua_error(L);
}

bool dgl_collect_to_retry(lua_State *L, dgl_status status) {
  if (status != DGL_ENOMEM) return false;
  dgl_context *context = dgl_context_of(L);
  if (context->busy) return false;
  context->busy = true;
  collect(L);
  context->busy = false;
  dgl_release_spare_memory(context);
  return true;
}

/* ---- A graph that is never ended ---- */

dgl_graph_note dgl_note_on_graph(dgl_graph *g) {
  enum { WORTH_A_WORD = 256 << 10 };
  dgl_graph_note note = {""};
  size_t bytes = dgl_graph_bytes(g);
  if (bytes >= WORTH_A_WORD)
    (void)snprintf(note.s, sizeof note.s, "the graph keeps its %zu nodes and %s MB until the next dgl.graph()",
                   dgl_graph_size(g), dgl_number_text(dgl_megabytes(bytes), bytes < 100 << 20 ? 2 : 4).s);
  return note;
}

/* A program that embeds dgl gets it as one of Lua's warnings. */
static void warn(lua_State *L, const char *text) {
  dgl_binding_of(L)->growth.told = true;
  int top = lua_gettop(L);
  luaL_checkstack(L, 8, NULL);
  dgl_push_script_position(L);
  const char *line = lua_pushfstring(L, "dgl: warning: %s%s", lua_tostring(L, -1), text);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  const luaL_Stream *errors = NULL;
  if (lua_getfield(L, -1, "dgl.embedded") == LUA_TNIL && lua_getfield(L, -2, "io") == LUA_TTABLE) {
    lua_getfield(L, -1, "stderr");
    errors = luaL_testudata(L, -1, LUA_FILEHANDLE);
  }
  if (errors && errors->closef)
    (void)fprintf(errors->f, "%s\n", line);
  else
    lua_warning(L, line, false);
  lua_settop(L, top);
}

static void warn_of_growth(lua_State *L, dgl_graph *g, uint64_t count, const char *events) {
  char text[DGL_MESSAGE_SIZE];
  (void)snprintf(text, sizeof text, "memory has grown over %llu %s: %s", (unsigned long long)count, events,
                 dgl_note_on_graph(g).s);
  warn(L, text);
}

void dgl_mind_update(lua_State *L) {
  enum { FEW = 10, LARGE = 64 << 20, MANY = 2000 };
  dgl_growth *growth = &dgl_binding_of(L)->growth;
  dgl_graph *g = dgl_context_of(L)->graph;
  bool same = growth->graph == g->serial && g->nodes.count >= growth->nodes;
  growth->updates = same ? growth->updates + (g->nodes.count > growth->nodes) : 1;
  growth->graph = g->serial;
  growth->nodes = g->nodes.count;
  if (!growth->told && growth->updates >= FEW && (growth->updates >= MANY || dgl_graph_bytes(g) >= LARGE))
    warn_of_growth(L, g, growth->updates, "updates");
}

void dgl_mind_read(lua_State *L, dgl_graph *g) {
  enum { MANY = 100, LARGE = 1 << 30 };
  if (g->reads >= MANY && g->context->env.used >= LARGE && !dgl_binding_of(L)->growth.told &&
      dgl_graph_bytes(g) >= LARGE)
    warn_of_growth(L, g, g->reads, "reads");
}

/* ---- For specs: allocations that fail ---- */

static int64_t check_count(lua_State *L) {
  return dgl_check_integer(L, "fail_allocation", "the count", 1, -INT32_MAX, INT32_MAX);
}

static int fail_allocation(lua_State *L) {
  dgl_env *env = &dgl_context_of(L)->env;
  int64_t count = check_count(L);
  lua_pushboolean(L, env->fail_in > 0);
  env->fail_in = count;
  return 1;
}

typedef struct {
  lua_Alloc allocate;
  void *heap;
  int64_t fail_in;
  bool refused; /* the last request, which Lua repeats once after collecting */
} faulty_heap;

static void *allocate_or_fail(void *heap, void *block, size_t old_size, size_t size) {
  faulty_heap *h = heap;
  if (size > (block ? old_size : 0)) {
    bool repeated = h->refused;
    h->refused = !repeated && dgl_counts_down(&h->fail_in);
    if (repeated || h->refused) return NULL;
  }
  return h->allocate(h->heap, block, old_size, size);
}

/* Returns whether the count was unspent, and what pcall would. */
static int call_with_failing_heap(lua_State *L) {
  faulty_heap h = {.fail_in = check_count(L)};
  lua_settop(L, 2);
  h.allocate = lua_getallocf(L, &h.heap);
  lua_setallocf(L, allocate_or_fail, &h);
  bool done = lua_pcall(L, 0, 1, 0) == LUA_OK;
  lua_setallocf(L, h.allocate, h.heap);
  lua_pushboolean(L, h.fail_in > 0);
  lua_pushboolean(L, done);
  lua_pushvalue(L, 2);
  return 3;
}

static int memory(lua_State *L) {
  dgl_check_untraced(L, "memory");
  const dgl_env *env = &dgl_context_of(L)->env;
  lua_createtable(L, 0, 2);
  lua_pushnumber(L, dgl_megabytes(env->used));
  lua_setfield(L, -2, "used");
  lua_pushnumber(L, dgl_megabytes(env->peak));
  lua_setfield(L, -2, "peak");
  return 1;
}

int dgl_open_memory(lua_State *L) {
  static const luaL_Reg internal[] = {
      {"fail_allocation", fail_allocation}, {"call_with_failing_heap", call_with_failing_heap}, {NULL, NULL}};
  dgl_set_functions(L, (const luaL_Reg[]){{"memory", memory}, {NULL, NULL}});
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, internal);
  return 0;
}
