/* The scheduler behind dgl.map. Each call runs in a coroutine, and a read marks its node as wanted and yields. When all
 * wait they are resumed in order: the first one's read computes every new node, and the rest find their values there.
 *
 * A map inside a call waits as that call, so one plan serves all levels. The outermost that can is the root. */
#include "bind/expression.h"

enum { POOL = 2, CLOSER };                                                       /* upvalues */
enum { LIST = 1, FUNCTION, SITES, NOTE, LOST, CHECKS, RESULTS, STATE, THREADS }; /* the stack */
enum { MOST_IDLE = 1024, GUARDED_FRAMES = 32 };

typedef struct {
  lua_State *thread; /* NULL once it has ended */
  int32_t item;
  dgl_id wanted;
  bool guarded; /* CHECKS has a list for its item */
} call;

typedef struct dgl_map {
  struct dgl_map *root;
  lua_State *running;
  dgl_id first;            /* the nodes from here on were made since it began */
  dgl_id served;           /* the root's: a read of an older node needs no new plan */
  dgl_id wanted;           /* set by the running call as it yields */
  int32_t waiting, listed; /* the calls that have not ended, and the length of `call` */
  bool interleaved;
  call call[];
} map;

/* ---- Reads ---- */

static bool can_wait(lua_State *L, const dgl_binding *b) {
  return b->map && b->map->running == L && lua_isyieldable(L) && !b->context->graph->trace && !b->context->busy;
}

bool dgl_wait_for(lua_State *L, dgl_binding *b, int index) {
  if (!can_wait(L, b)) return false;
  dgl_graph *g = b->context->graph;
  uint64_t serial = dgl_serial_at(L, index);
  dgl_id id = serial < DGL_SERIALS ? dgl_node_with_serial(g, serial) : 0;
  if (!id) return false;
  if (id >= g->planned) {
    dgl_node_at(g, id)->flags |= DGL_KEPT;
  } else if (!dgl_node_at(g, dgl_holder(g, id))->value) {
    dgl_check(L, "map", dgl_reserve(&b->context->env, &b->missed, b->missed.count + 1));
    b->missed.at[b->missed.count++] = id;
  }
  b->map->wanted = id;
  return true;
}

bool dgl_is_shared_by_calls(const dgl_binding *b, const dgl_graph *g, dgl_id id) {
  return b->map && (g != b->context->graph || id < b->map->first);
}

/* ---- Threads. One that has returned is as good as new, and has its stack already. ---- */

static lua_State *push_thread(lua_State *L) {
  lua_Integer idle = (lua_Integer)lua_rawlen(L, lua_upvalueindex(POOL));
  if (!idle) return lua_newthread(L);
  lua_rawgeti(L, lua_upvalueindex(POOL), idle);
  lua_pushnil(L);
  lua_rawseti(L, lua_upvalueindex(POOL), idle);
  return lua_tothread(L, -1);
}

static void retire_thread(lua_State *L, int32_t item) {
  lua_Integer idle = (lua_Integer)lua_rawlen(L, lua_upvalueindex(POOL));
  if (idle == MOST_IDLE) return;
  lua_rawgeti(L, THREADS, item);
  lua_rawseti(L, lua_upvalueindex(POOL), idle + 1);
}

/* However a map ends, the calls that have not are closed. An error in closing one would hide the first, and is dropped.
 */
static int close_calls(lua_State *L) {
  map *m = lua_touserdata(L, 1);
  for (call *c = m->call; c < m->call + m->listed; c++) {
    lua_State *thread = c->thread;
    c->thread = NULL;
    if (thread) (void)lua_resetthread(thread);
  }
  return 0;
}

/* ---- Assignments that a call is in the middle of while it waits; see lua/dgl/captures/pending.lua ---- */

static void note_frame(lua_State *L, call *c, int level, int function, int line) {
  lua_pushvalue(L, NOTE);
  if (!c->guarded) {
    lua_newtable(L);
    lua_rawseti(L, CHECKS, c->item);
    c->guarded = true;
  }
  lua_rawgeti(L, CHECKS, c->item);
  lua_rawgeti(L, THREADS, c->item);
  lua_pushinteger(L, level);
  lua_pushvalue(L, function);
  lua_pushinteger(L, line);
  lua_call(L, 5, 0);
}

/* Finding a frame takes time in proportion to its level, so only the innermost are looked at. */
static void guard(lua_State *L, call *c) {
  int function = lua_gettop(L) + 1;
  lua_Debug frame;
  for (int level = 1; level <= GUARDED_FRAMES && lua_getstack(c->thread, level, &frame); level++) {
    lua_getinfo(c->thread, "f", &frame);
    lua_xmove(c->thread, L, 1);
    lua_pushvalue(L, function);
    if (lua_gettable(L, SITES) == LUA_TTABLE && lua_getstack(c->thread, level, &frame) &&
        lua_getinfo(c->thread, "l", &frame) && lua_rawgeti(L, -1, frame.currentline) != LUA_TNIL)
      note_frame(L, c, level, function, frame.currentline);
    lua_settop(L, function - 1);
  }
}

static void check_guards(lua_State *L, call *c) {
  int top = lua_gettop(L);
  c->guarded = false;
  lua_rawgeti(L, CHECKS, c->item);
  for (lua_Integer k = 1; lua_isnil(L, LOST) && lua_rawgeti(L, top + 1, k) != LUA_TNIL; k++) {
    lua_call(L, 0, 1);
    lua_replace(L, LOST);
  }
  lua_settop(L, top);
}

/* ---- Running ---- */

/* Runs a call until it waits or returns. False if it failed, with the error on top of its stack. */
static bool advance(lua_State *L, dgl_binding *b, map *m, call *c, int arguments) {
  map *outer = b->map;
  lua_State *thread = c->thread;
  int results;
  if (c->guarded) check_guards(L, c);
  m->interleaved |= m->waiting > 1;
  m->running = thread;
  m->wanted = 0;
  b->map = m;
  b->context->mapping = true;
  int status = lua_resume(thread, L, arguments, &results);
  b->context->mapping = outer != NULL;
  b->map = outer;
  c->wanted = m->wanted;
  if (status == LUA_YIELD && !c->wanted)
    dgl_raise(L, "map: the call for item %d yielded; only a read of a value may", c->item);
  if (status == LUA_YIELD) guard(L, c);
  if (status != LUA_OK) return status == LUA_YIELD;
  c->thread = NULL;
  m->waiting--;
  lua_settop(thread, 1);
  lua_xmove(thread, L, 1);
  lua_rawseti(L, RESULTS, c->item);
  retire_thread(L, c->item);
  return true;
}

static int report_failure(lua_State *L, const call *c) {
  lua_pushnil(L);
  if (lua_checkstack(c->thread, 1)) lua_pushvalue(c->thread, -1); /* closing the call wants the error too */
  lua_xmove(c->thread, L, 1);
  lua_pushinteger(L, c->item);
  luaL_traceback(L, c->thread, NULL, 0);
  return 4;
}

/* Drops the calls that have ended, and gives the oldest node that one of the rest waits for. */
static dgl_id oldest_wanted(map *m) {
  dgl_id oldest = UINT32_MAX;
  call *kept = m->call;
  for (const call *c = m->call; c < m->call + m->listed; c++) {
    if (!c->thread) continue;
    oldest = DGL_MIN(oldest, c->wanted);
    *kept++ = *c;
  }
  m->listed = m->waiting;
  return oldest;
}

/* Calls that want what the last plan covered go first, so that those that read twice in a step stay in step with those
 * that read once. The order depends only on what was recorded, never on how it was computed. */
static int run_rounds(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  dgl_binding *b = dgl_open_binding(L);
  map *m = lua_touserdata(L, STATE);
  if (m->root != m && !can_wait(L, b)) dgl_raise(L, "map: a call's coroutine was resumed by the script");
  for (; m->waiting; status = LUA_OK) {
    dgl_id oldest = oldest_wanted(m);
    if (m->root == m) {
      if (oldest >= m->served) m->served = DGL_MAX((dgl_id)b->context->graph->nodes.count, oldest + 1);
      if (b->missed.count) dgl_graph_revive(b->context->graph, b->missed.at, b->missed.count);
      b->missed.count = 0;
    } else if (status != LUA_YIELD) {
      b->map->wanted = oldest;
      return lua_yieldk(L, 0, 0, run_rounds);
    }
    for (call *c = m->call; c < m->call + m->listed; c++)
      if (c->wanted < m->root->served && !advance(L, b, m, c, 0)) return report_failure(L, c);
  }
  lua_pushvalue(L, RESULTS);
  lua_pushboolean(L, m->interleaved);
  lua_pushvalue(L, LOST);
  return 3;
}

/* Returns the results, whether the calls interleaved, and the first update that was lost; or nil, the first error, its
 * item and its traceback. */
static int interleave(lua_State *L) {
  dgl_binding *b = dgl_open_binding(L);
  lua_settop(L, NOTE);
  lua_pushnil(L);
  lua_newtable(L);
  lua_Integer items = luaL_len(L, LIST);
  if (items < 0 || items > INT32_MAX) dgl_raise(L, "map: the list has the length %lld", items);
  lua_createtable(L, (int)items, 0);
  map *m = lua_newuserdatauv(L, sizeof *m + (size_t)items * sizeof *m->call, 1);
  *m = (map){can_wait(L, b) ? b->map->root : m, .first = (dgl_id)b->context->graph->nodes.count};
  lua_pushvalue(L, lua_upvalueindex(CLOSER));
  lua_setmetatable(L, STATE);
  lua_toclose(L, STATE);
  lua_createtable(L, (int)items, 0);
  lua_pushvalue(L, THREADS);
  lua_setiuservalue(L, STATE, 1);
  if (!b->map) b->missed.count = 0;

  for (int32_t item = 1; item <= items; item++) {
    lua_State *thread = push_thread(L);
    lua_rawseti(L, THREADS, item);
    lua_pushvalue(L, FUNCTION);
    lua_geti(L, LIST, item);
    lua_pushinteger(L, item);
    lua_xmove(L, thread, 3);
    call *c = &m->call[m->listed++];
    *c = (call){thread, item};
    m->waiting++;
    if (!advance(L, b, m, c, 2)) return report_failure(L, c);
  }
  return run_rounds(L, LUA_OK, 0);
}

int dgl_open_map(lua_State *L) {
  luaL_getsubtable(L, 1, "internal");
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_newtable(L);
  lua_newtable(L);
  lua_pushcfunction(L, close_calls);
  lua_setfield(L, -2, "__close");
  lua_pushcclosure(L, interleave, CLOSER);
  lua_setfield(L, -2, "interleave");
  return 0;
}
