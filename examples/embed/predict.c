/* usage: predict SCRIPT MODEL INPUT...
 * Prints a trained model's result for each input, such as "0 1". The script is given the model's path, and returns a
 * function from a tensor to a tensor. Several threads share the inputs, each with its own Lua state. */
#include <dgl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, MOST_VALUES = 64 };

typedef struct {
  float values[MOST_VALUES];
  int size;
} vector;

typedef struct {
  const char *script, *model;
  vector *first, *end; /* inputs, which the results replace */
  pthread_t thread;
  char error[512];
} worker;

static int predict(lua_State *L) {
  const worker *w = lua_touserdata(L, 1);
  luaL_openlibs(L);
  dgl_preload(L);
  if (luaL_loadfile(L, w->script) != LUA_OK) return lua_error(L);
  lua_pushstring(L, w->model);
  lua_call(L, 1, 1);

  for (vector *v = w->first; v < w->end; v++) {
    lua_pushvalue(L, -1);
    dgl_pushtensor(L, v->values, 1, &v->size);
    lua_call(L, 1, 1);
    size_t count;
    const float *result = dgl_totensor(L, -1, &count);
    if (!result || count > MOST_VALUES) return luaL_error(L, "expected a tensor of at most %d values", MOST_VALUES);
    for (v->size = 0; v->size < (int)count; v->size++) v->values[v->size] = result[v->size];
    lua_pop(L, 1);
  }
  return 0;
}

static void *work(void *self) {
  worker *w = self;
  lua_State *L = luaL_newstate();
  if (!L) {
    snprintf(w->error, sizeof w->error, "not enough memory");
    return NULL;
  }
  lua_pushcfunction(L, predict);
  lua_pushlightuserdata(L, w);
  if (lua_pcall(L, 1, 0, 0) != LUA_OK)
    snprintf(w->error, sizeof w->error, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the script failed");
  lua_close(L);
  return NULL;
}

static const char *parse(char *text, vector *v) {
  for (char *end; *text; text = end + strspn(end, " ")) {
    if (v->size == MOST_VALUES) return "an input has too many numbers";
    v->values[v->size++] = strtof(text, &end);
    if (end == text) return "an input must be numbers with spaces between";
  }
  return NULL;
}

int main(int argc, char **argv) {
  int count = argc - 3, started = 0;
  vector *vectors = count > 0 ? calloc((size_t)count, sizeof *vectors) : NULL;
  const char *error = vectors ? NULL : count > 0 ? "not enough memory" : "usage: predict SCRIPT MODEL INPUT...";
  for (int i = 0; i < count && !error; i++) error = parse(argv[i + 3], &vectors[i]);

  worker workers[THREADS];
  for (; started < THREADS && !error; started++) {
    worker *w = &workers[started];
    *w = (worker){argv[1], argv[2], vectors + count * started / THREADS, vectors + count * (started + 1) / THREADS};
    if (pthread_create(&w->thread, NULL, work, w) == 0) continue;
    error = "cannot start a thread";
    break;
  }
  for (int t = 0; t < started; t++) {
    pthread_join(workers[t].thread, NULL);
    if (*workers[t].error) error = workers[t].error;
  }

  if (error) fprintf(stderr, "predict: %s\n", error);
  for (int i = 0; i < count && !error; i++)
    for (int j = 0; j < vectors[i].size; j++)
      printf("%.2f%c", vectors[i].values[j], j + 1 < vectors[i].size ? ' ' : '\n');
  free(vectors);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
