/* Scheduling: which nodes run together, and in what order.
 *
 * Signatures form a small graph of their own, with an edge where a node of one uses a node of another. A signature that
 * is on no cycle of it runs once, as a single step, after all that it depends on: this hoists the input projections out
 * of a recurrence and holds the output layer back. Signatures that form a cycle are a recurrence. They take turns in a
 * fixed order, round after round, and a node runs in the first turn of its signature that follows its operands'.
 *
 * What joins the layers of a deep recurrence, such as a concatenation, has one signature in all of them, and would tie
 * them into one cycle. So the parties of that graph are signatures, but those without a weight or a cell of their own
 * are split by the cell that their nodes follow.
 *
 * The loops over nodes store at addresses that are known early. Under the mitigations that most cloud machines run
 * with, every load waits for the addresses of all earlier stores, and a store at the end of a chain of loads stalls the
 * loop. */
#include "graph/plan.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
  uint32_t source, next; /* `next` is the place of another edge into the same party, or 0 */
} edge;

typedef struct {
  dgl_signature *signature;
  uint64_t sources; /* bits for those of the first 63 parties that it has an edge from */
  uint64_t cell;    /* its own, or the latest made that its first node follows */
  uint32_t sibling; /* another party of the signature, or 0 */
  uint32_t edges;
  uint32_t visited, low, turn, cycle; /* `cycle` counts from 1, dependencies first */
} party;

typedef struct {
  dgl_graph *graph;
  dgl_arena *scratch;
  const dgl_id *unit;
  uint32_t units, parties, edges, cycles;
  party *party;
  edge *edge;
  uint32_t *party_of;  /* for each unit */
  uint32_t *links_end; /* where its operands' places end in the graph's `links` */
} scheduler;

/* Doubles an array that is full. The old one stays in the scratch until the plan ends. */
static void *with_room(scheduler *s, void *array, uint32_t count, size_t each) {
  if (count && (count < 32 || (count & (count - 1)))) return array;
  void *grown = dgl_arena_take(s->scratch, DGL_MAX(2 * (size_t)count, 32) * each, _Alignof(party));
  return grown && count ? memcpy(grown, array, count * each) : grown;
}

static dgl_status add_party(scheduler *s, dgl_signature *signature, uint64_t cell, uint32_t *place) {
  s->party = with_room(s, s->party, s->parties, sizeof *s->party);
  if (!s->party) return DGL_ENOMEM;
  s->party[ *place = s->parties++] = (party){.signature = signature, .cell = signature->cell ? signature->cell : cell};
  return DGL_OK;
}

/* Past this many, the cells are not layers but the cases of one model, whose nodes are better off together. */
enum { MOST_SIBLINGS = 16 };

static inline dgl_status find_party(scheduler *s, const dgl_node *node, uint64_t cell, uint32_t *place) {
  dgl_signature *signature = node->run->signature;
  if (signature->slot >= s->parties || s->party[signature->slot].signature != signature) {
    signature->slot = s->parties;
    return add_party(s, signature, cell, place);
  }
  *place = signature->slot;
  if (signature->cell || (node->flags & DGL_REPLAYED) || (node->run->flags & DGL_WEIGHTED)) return DGL_OK;
  for (int siblings = 1; s->party[*place].cell != cell && siblings < MOST_SIBLINGS; siblings++) {
    if (!s->party[*place].sibling) {
      s->party[*place].sibling = s->parties;
      return add_party(s, signature, cell, place);
    }
    *place = s->party[*place].sibling;
  }
  return DGL_OK;
}

/* The last bit stands for all the later parties, whose edges may repeat. */
static inline uint64_t source_bit(uint32_t source) { return (uint64_t)1 << DGL_MIN(source, 63); }

static dgl_status add_edge(scheduler *s, uint32_t source, party *user) {
  s->edge = with_room(s, s->edge, s->edges, sizeof *s->edge);
  if (!s->edge) return DGL_ENOMEM;
  s->edge[s->edges++] = (edge){source, user->edges};
  user->edges = s->edges;
  if (source < 63) user->sources |= source_bit(source);
  return DGL_OK;
}

/* A node's mark is its place among the units; a mark that another pass left fails the test, so none needs clearing. */
static inline bool is_unit(const dgl_id *unit, uint32_t before, uint32_t place, dgl_id id) {
  return place < before && unit[place] == id;
}

/* The one pass that visits the nodes. */
static dgl_status survey(scheduler *s) {
  dgl_node *nodes = s->graph->nodes.at;
  dgl_ids *links = &s->graph->links;
  const dgl_id *unit = s->unit;
  uint32_t *party_of = s->party_of;
  size_t linked = 0;
  for (uint32_t i = 0, units = s->units; i < units; i++) {
    dgl_node *node = &nodes[unit[i]];
    const dgl_kind *kind = node->run;
    links->count = linked;
    DGL_TRY(dgl_reserve(&s->graph->context->env, links, linked + (size_t)kind->inputs));
    dgl_id *link = links->at;
    uint64_t sources = 0, cell = 0;
    for (const dgl_id *arg = node->run_args, *end = arg + kind->inputs; arg < end; arg++) {
      const dgl_node *operand = &nodes[*arg];
      if (operand->flags & DGL_SOURCE) continue;
      uint32_t place = operand->mark;
      if ((operand->flags & DGL_BYPRODUCT) && is_unit(unit, i, operand[1].mark, *arg + 1))
        place = operand[1].mark;
      else if (!is_unit(unit, i, place, *arg))
        continue;
      link[linked++] = place;
      sources |= source_bit(party_of[place]);
      cell = DGL_MAX(cell, s->party[party_of[place]].cell);
    }
    uint32_t own;
    DGL_TRY(find_party(s, node, cell, &own));
    party *user = &s->party[party_of[i] = own];
    for (size_t l = links->count; (sources & ~user->sources) && l < linked; l++)
      if (source_bit(party_of[link[l]]) & ~user->sources) DGL_TRY(add_edge(s, party_of[link[l]], user));
    if (linked > UINT32_MAX) return dgl_fail(&s->graph->context->env, DGL_ENOMEM, "the graph has too many operands");
    s->links_end[i] = (uint32_t)linked;
    node->mark = i;
  }
  return DGL_OK;
}

/* Tarjan's algorithm, along edges from users to their sources, so that cycles are found dependencies first. Parties
 * take their turns in the order in which the search leaves them, which follows the flow of a cell's body. */
static dgl_status find_cycles(scheduler *s) {
  uint32_t *path = dgl_arena_array(s->scratch, uint32_t, 2 * (size_t)s->parties);
  if (!path) return DGL_ENOMEM;
  uint32_t *open = path + s->parties;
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
        assert(s->edge);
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
      p->turn = turns++;
      depth--;
      if (p->low != p->visited) continue;
      for (s->cycles++; !p->cycle;) s->party[open[--opened]].cycle = s->cycles;
    }
  }
  return DGL_OK;
}

/* What a cycle's nodes are sorted by: `first`, plus `parties` for each round, plus their turn among its parties. */
typedef struct {
  uint32_t parties, rounds;
  uint64_t first;
} cycle;

/* Gives each unit its round within its cycle, and each cycle its number of rounds. */
static void count_rounds(const scheduler *s, uint32_t *round, cycle *cycles) {
  const dgl_id *link = s->graph->links.at;
  const party *parties = s->party;
  const uint32_t *party_of = s->party_of, *links_end = s->links_end;
  for (uint32_t i = 0, units = s->units, l = 0; i < units; i++) {
    const party *user = &parties[party_of[i]];
    uint32_t earliest = 0;
    for (; l < links_end[i]; l++) {
      const party *source = &parties[party_of[link[l]]];
      uint32_t after = (round[link[l]] + (source->turn >= user->turn)) * (source->cycle == user->cycle);
      earliest = DGL_MAX(earliest, after);
    }
    round[i] = earliest;
    if (__builtin_expect(earliest >= cycles[user->cycle].rounds, 0)) cycles[user->cycle].rounds = earliest + 1;
  }
}

/* Numbers the turns anew within each cycle, and returns how many turns all the rounds have. 0 if memory ran out. */
static uint64_t number_turns(scheduler *s, cycle *cycles) {
  party **by_turn = dgl_arena_array(s->scratch, party *, s->parties);
  if (!by_turn) return 0;
  for (party *p = s->party; p < s->party + s->parties; p++) by_turn[p->turn] = p;
  for (uint32_t turn = 0; turn < s->parties; turn++) by_turn[turn]->turn = cycles[by_turn[turn]->cycle].parties++;
  uint64_t turns = 0;
  for (cycle *c = cycles + 1; c <= cycles + s->cycles; c++) {
    c->first = turns;
    turns += (uint64_t)c->parties * c->rounds;
  }
  return turns;
}

static int compare_turns(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

/* Replaces each turn by its rank among the distinct ones, and gives their number. */
static dgl_status rank_turns(const scheduler *s, uint64_t *turn, uint64_t *turns) {
  uint64_t *sorted = dgl_arena_copy(s->scratch, uint64_t, turn, s->units);
  if (!sorted) return DGL_ENOMEM;
  qsort(sorted, s->units, sizeof *sorted, compare_turns);
  *turns = 1;
  for (uint32_t i = 1; i < s->units; i++)
    if (sorted[i] != sorted[*turns - 1]) sorted[(*turns)++] = sorted[i];
  for (uint32_t i = 0; i < s->units; i++)
    turn[i] = (uint64_t)((uint64_t *)bsearch(&turn[i], sorted, *turns, sizeof *sorted, compare_turns) - sorted);
  return DGL_OK;
}

/* A counting sort. Only a long recurrence through very many signatures leaves most turns empty. */
static dgl_status sort_into_steps(scheduler *s, dgl_schedule *schedule) {
  enum { TURNS_FOR_EACH = 16 };
  uint32_t n = s->units, *round = dgl_arena_array(s->scratch, uint32_t, n);
  uint64_t *turn = dgl_arena_array(s->scratch, uint64_t, n);
  cycle *cycles = dgl_arena_zeroed(s->scratch, cycle, s->cycles + 1);
  if (!round || !turn || !cycles) return DGL_ENOMEM;
  count_rounds(s, round, cycles);
  uint64_t turns = number_turns(s, cycles);
  if (!turns) return DGL_ENOMEM;
  for (uint32_t i = 0; i < n; i++) {
    const party *p = &s->party[s->party_of[i]];
    turn[i] = cycles[p->cycle].first + (uint64_t)round[i] * cycles[p->cycle].parties + p->turn;
  }
  if (turns > (uint64_t)TURNS_FOR_EACH * n) DGL_TRY(rank_turns(s, turn, &turns));
  uint32_t *start = dgl_arena_zeroed(s->scratch, uint32_t, turns + 1);
  if (!start) return DGL_ENOMEM;

  uint32_t *place = round, *order = s->party_of, steps = 0; /* neither is needed any more */
  for (uint32_t i = 0; i < n; i++) place[i] = start[turn[i] + 1]++;
  for (uint64_t t = 1; t <= turns; t++) start[t] += start[t - 1];
  for (uint32_t i = 0; i < n; i++) place[i] += start[turn[i]];
  for (uint32_t i = 0; i < n; i++) order[place[i]] = s->unit[i];
  for (uint64_t t = 1; t <= turns; t++) {
    start[steps + 1] = start[t];
    steps += start[t] != start[steps];
  }
  *schedule = (dgl_schedule){steps, order, start};
  return DGL_OK;
}

dgl_status dgl_make_schedule(dgl_graph *g, bool batch, dgl_schedule *schedule) {
  *schedule = (dgl_schedule){g->units.count, g->units.at, NULL};
  if (!batch) return DGL_OK;
  scheduler s = {.graph = g, .scratch = &g->context->scratch, .unit = g->units.at, .units = (uint32_t)g->units.count};
  s.party_of = dgl_arena_array(s.scratch, uint32_t, s.units);
  s.links_end = dgl_arena_array(s.scratch, uint32_t, s.units);
  if (!s.party_of || !s.links_end) return DGL_ENOMEM;
  DGL_TRY(survey(&s));
  if (s.parties == s.units) return DGL_OK;
  DGL_TRY(find_cycles(&s));
  return sort_into_steps(&s, schedule);
}
