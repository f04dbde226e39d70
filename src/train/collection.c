#include "train/collection.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEEPEST = 1000 }; /* each level lists all the parameters below it, and lengthens their names */

dgl_status dgl_collection_new(dgl_context *context, dgl_device *device, double weight_decay, dgl_collection **made) {
  char *name = dgl_copy_text(&context->env, "/");
  dgl_collection *c = name ? dgl_alloc(&context->env, sizeof *c) : NULL;
  if (!c) {
    dgl_free(&context->env, name);
    return DGL_ENOMEM;
  }
  *c = (dgl_collection){context, device, weight_decay, name, .root = c, .references = 1};
  dgl_context_retain(context);
  *made = c;
  return DGL_OK;
}

void dgl_collection_retain(dgl_collection *c) { c->root->references++; }

void dgl_collection_release(dgl_collection *c) {
  if (!c || --c->root->references > 0) return;
  dgl_context *context = c->context;
  c = c->root;
  for (size_t i = 0; i < c->parameters.count; i++) dgl_parameter_release(c->parameters.at[i]);
  dgl_free(&context->env, c->names.slots);
  for (dgl_collection *next; c; c = next) {
    next = c->next;
    dgl_free(&context->env, c->parameters.at);
    dgl_free(&context->env, c->name);
    dgl_free(&context->env, c);
  }
  dgl_context_release(context);
}

/* Takes the first free full name for `given`, which the caller then owns. `unnamed` numbers the empty names. */
static dgl_status take_name(dgl_collection *c, const char *given, dgl_parameter *p, uint64_t *unnamed, char **taken) {
  dgl_env *env = &c->context->env;
  dgl_names *names = &c->root->names;
  if (strpbrk(given, "/# \t\n\v\f\r"))
    return dgl_fail(env, DGL_EARG, "the name \"%.200s\" may not hold \"/\", \"#\" or white space", given);
  DGL_TRY(dgl_names_reserve(env, names));
  size_t size = strlen(c->name) + strlen(given) + sizeof "_18446744073709551615/";
  char *text = dgl_alloc(env, size);
  if (!text) return DGL_ENOMEM;

  const char *ending = p ? "" : "/";
  (void)snprintf(text, size, "%s%s%s", c->name, given, ending);
  dgl_name *first = dgl_names_find(names, text);
  uint64_t *suffix = !*given ? unnamed : first ? &first->next_suffix : NULL;
  while (suffix) {
    (void)snprintf(text, size, "%s%s_%" PRIu64 "%s", c->name, given, (*suffix)++, ending);
    if (!dgl_names_find(names, text)) break;
  }
  dgl_names_add(names, (dgl_name){text, p, .next_suffix = 1});
  *taken = text;
  return DGL_OK;
}

dgl_status dgl_collection_sub(dgl_collection *c, const char *name, dgl_collection **made) {
  int depth = 0;
  for (const dgl_collection *holder = c; holder->parent; holder = holder->parent) depth++;
  if (depth == DEEPEST) return dgl_fail(&c->context->env, DGL_EARG, "collections nest at most %d deep", DEEPEST);
  dgl_collection *sub = dgl_alloc(&c->context->env, sizeof *sub), *root = c->root;
  if (!sub) return DGL_ENOMEM;
  *sub = (dgl_collection){c->context, c->device, c->weight_decay, .root = root, .parent = c, .next = root->next};
  dgl_status status = take_name(c, name, NULL, &c->unnamed_collections, &sub->name);
  if (status != DGL_OK) {
    dgl_free(&c->context->env, sub);
    return status;
  }
  root->next = sub;
  dgl_collection_retain(sub);
  *made = sub;
  return DGL_OK;
}

dgl_status dgl_collection_add(dgl_collection *c, const char *name, dgl_parameter *p) {
  dgl_env *env = &c->context->env;
  for (dgl_collection *holder = c; holder; holder = holder->parent)
    DGL_TRY(dgl_reserve(env, &holder->parameters, holder->parameters.count + 1));
  char *full_name;
  DGL_TRY(take_name(c, name, p, &c->unnamed_parameters, &full_name));
  dgl_free(env, p->name);
  p->name = full_name;
  for (dgl_collection *holder = c; holder; holder = holder->parent)
    holder->parameters.at[holder->parameters.count++] = p;
  dgl_parameter_retain(p);
  return DGL_OK;
}

dgl_parameter *dgl_collection_find(const dgl_collection *c, const char *full_name) {
  const dgl_name *name = dgl_names_find(&c->root->names, full_name);
  return name && strncmp(full_name, c->name, strlen(c->name)) == 0 ? name->parameter : NULL;
}
