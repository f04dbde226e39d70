/* Scheduling: which nodes run together, and in what order.
 *
 * Signatures form a small graph of their own, with an edge where a node of one uses a node of another. A signature that
 * is on no cycle of it runs once, as a single step, after all that it depends on: this hoists the input projections out
 * of a recurrence and holds the output layer back. Signatures that form a cycle are a recurrence. They take turns in a
 * fixed order, round after round, and a node runs in the first turn of its signature that follows its operands'. */
#include "graph/plan.h"

typedef struct {
  uint32_t source, next; /* `next` is the place of another edge into the same signature, or 0 */
} edge;

typedef struct {
  dgl_signature *signature;
  uint64_t sources; /* bits for those of the first 64 signatures that it has an edge from */
  uint32_t edges;
  uint32_t visited, low, turn, cycle; /* `cycle` counts from 1, dependencies first */
  uint32_t nodes;
} party;

typedef struct {
  dgl_graph *graph;
  dgl_arena *scratch;
  const dgl_id *unit;
  uint32_t units, parties, edges, cycles;
  party *party;
  edge *edge;
  uint32_t *party_of; /* for each unit */
  uint32_t *by_turn;  /* the parties */
} scheduler;

/* Doubles an array that is full. The old one stays in the scratch until the plan ends. */
static void *with_room(scheduler *s, void *array, uint32_t count, size_t each) {
  if (count && (count < 32 || (count & (count - 1)))) return array;
  void *grown = dgl_arena_take(s->scratch, DGL_MAX(2 * (size_t)count, 32) * each, _Alignof(party));
  return grown && count ? memcpy(grown, array, count * each) : grown;
}

static dgl_status find_party(scheduler *s, dgl_signature *signature) {
  if (signature->slot < s->parties && s->party[signature->slot].signature == signature) return DGL_OK;
  s->party = with_room(s, s->party, s->parties, sizeof *s->party);
  if (!s->party) return DGL_ENOMEM;
  signature->slot = s->parties++;
  s->party[signature->slot] = (party){.signature = signature};
  return DGL_OK;
}

static dgl_status add_edge(scheduler *s, uint32_t source, party *user) {
  s->edge = with_room(s, s->edge, s->edges, sizeof *s->edge);
  if (!s->edge) return DGL_ENOMEM;
  s->edge[s->edges++] = (edge){source, user->edges};
  user->edges = s->edges;
  if (source < 64) user->sources |= (uint64_t)1 << source;
  return DGL_OK;
}

/* The one pass that visits the nodes. A node's mark is its place among the units; a mark that another pass left fails
 * the test below, so none needs clearing. */
static dgl_status survey(scheduler *s) {
  dgl_node *nodes = s->graph->nodes.at;
  dgl_ids *links = &s->graph->links;
  links->count = 0;
  for (uint32_t i = 0; i < s->units; i++) {
    dgl_node *node = &nodes[s->unit[i]];
    const dgl_kind *kind = node->run;
    DGL_TRY(find_party(s, kind->signature));
    DGL_TRY(dgl_reserve(&s->graph->context->env, links, links->count + 2 * (size_t)kind->inputs));
    party *user = &s->party[s->party_of[i] = kind->signature->slot];
    user->nodes++;
    dgl_id *link = links->at + links->count;
    for (int k = 0; k < kind->inputs; k++) {
      dgl_id arg = node->run_args[k];
      uint32_t place = nodes[arg].mark;
      if (place >= i || s->unit[place] - arg > ((nodes[arg].flags & DGL_BYPRODUCT) != 0)) continue;
      *link++ = i;
      *link++ = place;
      uint32_t source = s->party_of[place];
      if (source >= 64 || !(user->sources >> source & 1)) DGL_TRY(add_edge(s, source, user));
    }
    links->count = (size_t)(link - links->at);
    node->mark = node[-kind->has_byproduct].mark = i;
  }
  return DGL_OK;
}

/* Tarjan's algorithm, along edges from users to their sources, so that cycles are found dependencies first. Parties
 * take their turns in the order in which the search leaves them, which follows the flow of a cell's body. */
static dgl_status find_cycles(scheduler *s) {
  uint32_t *path = dgl_arena_array(s->scratch, uint32_t, 2 * (size_t)s->parties), *open = path + s->parties;
  if (!path) return DGL_ENOMEM;
  uint32_t visits = 0, turns = 0, depth = 0, opened = 0;
  for (uint32_t start = 0; start < s->parties; start++) {
    if (!s->party[start].visited) path[depth++] = start;
    while (depth) {
      party *p = &s->party[path[depth - 1]];
      if (!p->visited) {
        p->visited = p->low = ++visits;
        open[opened++] = path[depth - 1];
      }
      if (p->edges) {
        const edge *e = &s->edge[p->edges - 1];
        const party *source = &s->party[e->source];
        if (!source->visited) {
          path[depth++] = e->source;
          continue;
        }
        if (!source->cycle) p->low = DGL_MIN(p->low, source->low);
        p->edges = e->next;
        continue;
      }
      s->by_turn[p->turn = turns++] = path[--depth];
      if (p->low != p->visited) continue;
      for (s->cycles++; !p->cycle;) s->party[open[--opened]].cycle = s->cycles;
    }
  }
  return DGL_OK;
}

/* Gives each unit its round within its cycle, and each cycle its number of rounds. */
static void count_rounds(const scheduler *s, uint32_t *round, uint32_t *rounds) {
  const dgl_ids *links = &s->graph->links;
  memset(round, 0, s->units * sizeof *round);
  for (size_t i = 0; i < links->count; i += 2) {
    uint32_t user = links->at[i], source = links->at[i + 1];
    const party *a = &s->party[s->party_of[source]], *b = &s->party[s->party_of[user]];
    uint32_t earliest = (round[source] + (a->turn >= b->turn)) * (a->cycle == b->cycle);
    round[user] = DGL_MAX(round[user], earliest);
  }
  for (uint32_t i = 0; i < s->units; i++) {
    uint32_t *most = &rounds[s->party[s->party_of[i]].cycle];
    *most = DGL_MAX(*most, round[i] + 1);
  }
}

/* Turns counts into the place where each starts, and returns their sum. */
static uint32_t accumulate(uint32_t *count, uint32_t length) {
  uint32_t total = 0;
  for (uint32_t i = 0; i < length; i++) {
    total += count[i];
    count[i] = total - count[i];
  }
  return total;
}

/* Two counting sorts: by turn, then by cycle and round. */
static dgl_status sort_into_steps(scheduler *s, dgl_schedule *schedule) {
  size_t n = s->units;
  uint32_t *round = dgl_arena_array(s->scratch, uint32_t, 4 * n + 1),
           *rounds = dgl_arena_zeroed(s->scratch, uint32_t, s->cycles + 1);
  if (!round || !rounds) return DGL_ENOMEM;
  uint32_t *by_turn = round + n, *order = by_turn + n, *first = order + n;
  count_rounds(s, round, rounds);
  uint32_t all_rounds = accumulate(rounds, s->cycles + 1), *start = dgl_arena_zeroed(s->scratch, uint32_t, all_rounds);
  if (!start) return DGL_ENOMEM;
  for (uint32_t turn = 0, total = 0; turn < s->parties; turn++) {
    party *p = &s->party[s->by_turn[turn]];
    total += p->nodes;
    p->nodes = total - p->nodes;
  }
  for (uint32_t i = 0; i < n; i++) {
    party *p = &s->party[s->party_of[i]];
    by_turn[p->nodes++] = i;
    start[round[i] += rounds[p->cycle]]++;
  }
  accumulate(start, all_rounds);
  for (uint32_t i = 0; i < n; i++) order[start[round[by_turn[i]]]++] = by_turn[i];

  *schedule = (dgl_schedule){0, order, first};
  for (uint32_t i = 0, previous = 0; i < n; i++) {
    uint32_t place = order[i];
    if (i == 0 || round[place] != round[previous] || s->party_of[place] != s->party_of[previous])
      first[schedule->steps++] = i;
    order[i] = s->unit[previous = place];
  }
  first[schedule->steps] = s->units;
  return DGL_OK;
}

dgl_status dgl_make_schedule(dgl_graph *g, bool batch, dgl_schedule *schedule) {
  *schedule = (dgl_schedule){g->units.count, g->units.at, NULL};
  if (!batch) return DGL_OK;
  scheduler s = {.graph = g, .scratch = &g->context->scratch, .unit = g->units.at, .units = (uint32_t)g->units.count};
  s.party_of = dgl_arena_array(s.scratch, uint32_t, s.units);
  if (!s.party_of) return DGL_ENOMEM;
  DGL_TRY(survey(&s));
  if (s.parties == s.units) return DGL_OK;
  s.by_turn = dgl_arena_array(s.scratch, uint32_t, s.parties);
  if (!s.by_turn) return DGL_ENOMEM;
  DGL_TRY(find_cycles(&s));
  return sort_into_steps(&s, schedule);
}
