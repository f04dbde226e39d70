/* The crew of forked workers that lua/dgl/parallel/ builds on. */
#include "train/workers.h"

#include "bind/model.h"
#include "train/sharing.h"

static const char WHAT[] = "parallel.train", CREW[] = "dgl.crew";

/* Its uservalue is the trainer. */
typedef struct {
  dgl_sharing *sharing; /* NULL once closed */
  bool handed_over;
  dgl_workers workers;
  dgl_message message;
} crew;

static crew *check_crew(lua_State *L) {
  crew *c = luaL_checkudata(L, 1, CREW);
  luaL_argcheck(L, c->sharing, 1, "the workers have been stopped");
  return c;
}

/* A C function, so that no interrupt can stop it half way. */
static int crew_close(lua_State *L) {
  crew *c = luaL_checkudata(L, 1, CREW);
  if (!c->sharing || c->workers.self != DGL_PARENT) return 0;
  dgl_sharing_call_off(c->sharing);
  dgl_workers_stop(&c->workers);
  if (c->handed_over) dgl_sharing_take_back(c->sharing);
  dgl_sharing_end(c->sharing);
  c->sharing = NULL;
  return 0;
}

/* Whatever happens in a worker, it never comes back to the parent's code. */
static _Noreturn void work(lua_State *L, crew *c, int body) {
  dgl_sharing_enter(c->sharing, c->workers.self);
  lua_pushvalue(L, body);
  lua_pushvalue(L, -2);
  lua_pushinteger(L, c->workers.self + 1);
  (void)lua_pcall(L, 2, 0, 0);
  dgl_worker_exit();
}

static int new_crew(lua_State *L) {
  crew *c = lua_newuserdatauv(L, sizeof *c, 1);
  c->sharing = NULL;
  luaL_setmetatable(L, CREW);
  return 1;
}

static int crew_start(lua_State *L) {
  crew *c = luaL_checkudata(L, 1, CREW);
  luaL_argcheck(L, !c->sharing, 1, "the workers have been started");
  int count = (int)dgl_check_integer(L, WHAT, "workers", 3, 1, DGL_MAX_WORKERS);
  luaL_checktype(L, 4, LUA_TFUNCTION);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, 1, 1);
  lua_pushvalue(L, 1);
  c->handed_over = false;
  dgl_check(L, WHAT, dgl_sharing_begin(dgl_check_trainer(L, WHAT, 2), count, &c->sharing));
  dgl_check(L, WHAT, dgl_workers_start(&dgl_context_of(L)->env, &c->workers, count));
  if (c->workers.self != DGL_PARENT) work(L, c, 4);
  return 0;
}

static int crew_send(lua_State *L) {
  crew *c = check_crew(L);
  size_t length;
  const char *text = luaL_checklstring(L, 2, &length);
  int channel = lua_isnone(L, 3) ? 1 : (int)dgl_check_integer(L, WHAT, "the worker", 3, 1, c->workers.count);
  dgl_workers_send(&c->workers, channel - 1, text, length);
  return 0;
}

static int crew_receive(lua_State *L) {
  crew *c = check_crew(L);
  dgl_check(L, WHAT, dgl_workers_receive(&dgl_context_of(L)->env, &c->workers, &c->message));
  if (!c->message.length) return 0;
  lua_pushlstring(L, c->message.text, c->message.length);
  lua_pushinteger(L, c->message.from + 1);
  return 2;
}

static int crew_hand_over(lua_State *L) {
  crew *c = check_crew(L);
  dgl_check(L, WHAT, dgl_sharing_hand_over(c->sharing));
  c->handed_over = true;
  return 0;
}

static int crew_take_back(lua_State *L) {
  crew *c = check_crew(L);
  dgl_sharing_take_back(c->sharing);
  c->handed_over = false;
  return 0;
}

static int crew_next(lua_State *L) {
  int64_t number;
  dgl_check(L, WHAT, dgl_sharing_next(check_crew(L)->sharing, &number));
  lua_pushinteger(L, number + 1);
  return 1;
}

static int crew_update(lua_State *L) {
  dgl_sharing *sharing = check_crew(L)->sharing;
  dgl_status status = dgl_sharing_update(sharing);
  if (dgl_collect_to_retry(L, status)) status = dgl_sharing_update(sharing);
  dgl_check(L, "trainer:update", status);
  return 0;
}

static int crew_forget_gradients(lua_State *L) {
  check_crew(L);
  lua_getiuservalue(L, 1, 1);
  const dgl_collection *c = dgl_check_trainer(L, WHAT, -1)->collection;
  for (size_t i = 0; i < c->parameters.count; i++) dgl_parameter_zero_gradient(c->parameters.at[i]);
  return 0;
}

static int backward_passes(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)dgl_binding_of(L)->backward_passes);
  return 1;
}

static int random_key(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)dgl_random_key(&dgl_context_of(L)->random));
  return 1;
}

/* The stream is 2^64 keys long, so runs from places that are drawn at random never meet. */
static int jump_random(lua_State *L) {
  dgl_context_of(L)->random.drawn = (uint64_t)luaL_checkinteger(L, 1);
  return 0;
}

int dgl_open_workers(lua_State *L) {
  static const luaL_Reg functions[] = {{"new_crew", new_crew},
                                       {"backward_passes", backward_passes},
                                       {"random_key", random_key},
                                       {"jump_random", jump_random},
                                       {NULL, NULL}};
  static const luaL_Reg methods[] = {{"start", crew_start},
                                     {"send", crew_send},
                                     {"receive", crew_receive},
                                     {"hand_over", crew_hand_over},
                                     {"take_back", crew_take_back},
                                     {"next", crew_next},
                                     {"update", crew_update},
                                     {"forget_gradients", crew_forget_gradients},
                                     {"__close", crew_close},
                                     {"__gc", crew_close},
                                     {NULL, NULL}};
  luaL_newmetatable(L, CREW);
  dgl_set_functions(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
