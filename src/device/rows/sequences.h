/* Dynamic programs over the columns of a matrix with n[0] rows: the linear-chain CRF, and CTC.
 *
 * The scores of paths are doubles. They grow with the length, and a posterior is the exponential of their difference,
 * which floats would leave with few digits. The exponentials themselves are floats. */
#ifdef DGL_ROW
DGL_ROW(crf_loss)
DGL_ROW(crf_slope)
DGL_ROW(crf_decode)
DGL_ROW(ctc_loss)
DGL_ROW(ctc_slope)
#else

#include <float.h>

#include "device/row.h"

/* Room for n doubles takes 2 n + 1 floats, since items are not aligned. */
DGL_SHARED double *dgl_doubles_in(float *room) { return (double *)(room + (uintptr_t)room / sizeof(float) % 2); }

DGL_SHARED double dgl_higher(double a, double b) { return b > a ? b : a; }

/* exp(score - whole), which is 0 when both are -∞. */
DGL_SHARED float dgl_share_of(double score, double whole) {
  return dgl_exp((float)(score - dgl_higher(whole, -DBL_MAX)));
}

/* ---- CRF. Column t of `reach` holds, for each tag, the score of getting there, without its own emission. ---- */

/* Sets the column after `from` to the best scores, and returns it. `emitted` is the column of `from`. */
DGL_SHARED double *dgl_crf_advance(double *from, const float *emitted, const float *transitions, int32_t tags) {
  double *to = from + tags;
  dgl_team_sync();
  DGL_EACH(i, tags) to[i] = -INFINITY;
  for (int32_t j = 0; j < tags; j++, transitions += tags) {
    double before = from[j] + emitted[j];
    DGL_EACH(i, tags) to[i] = dgl_higher(to[i], before + transitions[i]);
  }
  return to;
}

/* The lowest tag j with the best score, counting its transition onward[j * tags] if there is one. */
DGL_SHARED int32_t dgl_crf_best(const double *reach, const float *emitted, const float *onward, int32_t tags) {
  int32_t best = 0;
  double most = -INFINITY;
  for (int32_t j = 0; j < tags; j++) {
    double score = reach[j] + emitted[j] + (onward ? onward[(ptrdiff_t)j * tags] : 0.0f);
    best = score > most ? j : best;
    most = dgl_higher(most, score);
  }
  return best;
}

/* emissions, transitions, y, saved. The indices are the tags. Saves ln Z and then `reach`, after n[0] floats of its
 * own. */
DGL_SHARED void dgl_row_crf_loss(const dgl_row *r) {
  const float *emitted = r->p[0], *transitions = r->p[1];
  int32_t tags = r->n[0];
  float *total = r->p[3];
  double *log_z = dgl_doubles_in(total + tags), *reach = log_z + 1, gold = emitted[r->index[0]];
  DGL_EACH(i, tags) reach[i] = 0.0;
  for (int32_t t = 1; t < r->indices; t++, reach += tags, emitted += tags) {
    double *next = dgl_crf_advance(reach, emitted, transitions, tags);
    DGL_EACH(i, tags) total[i] = 0.0f;
    for (int32_t j = 0; j < tags; j++) {
      const float *from = transitions + (ptrdiff_t)j * tags;
      double before = reach[j] + emitted[j];
      DGL_EACH(i, tags) total[i] += dgl_share_of(before + from[i], next[i]);
    }
    DGL_EACH(i, tags) next[i] += dgl_log(total[i]);
    gold = gold + transitions[r->index[t] + r->index[t - 1] * tags] + emitted[tags + r->index[t]];
  }
  dgl_team_sync();
  int32_t best = dgl_crf_best(reach, emitted, NULL, tags);
  double most = reach[best] + emitted[best];
  float sum = 0.0f;
  DGL_EACH_SUM(i, tags, sum) sum += dgl_share_of(reach[i] + emitted[i], most);
  sum = dgl_team_sum(sum);
  if (!dgl_team_leads()) return;
  *log_z = most + dgl_log(sum);
  r->p[2][0] = (float)(*log_z - gold);
}

/* emissions, transitions, saved, dy, the gradients of the first two, and room for two columns. Adds to the emissions'
 * gradient, and sets the transitions'. Each tag's posterior is handed back to the tags that lead to it. */
DGL_SHARED void dgl_row_crf_slope(const dgl_row *r) {
  int32_t tags = r->n[0], last = r->indices - 1;
  const float *emitted = r->p[0] + (ptrdiff_t)last * tags, *transitions = r->p[1];
  const double *log_z = dgl_doubles_in(r->p[2] + tags), *reach = log_z + 1 + (ptrdiff_t)last * tags;
  float dy = r->p[3][0], *d_transitions = r->p[5], *posterior = r->p[6] + (ptrdiff_t)(last % 2) * tags;
  DGL_EACH(i, tags * tags) d_transitions[i] = 0.0f;
  DGL_EACH(i, tags) posterior[i] = dgl_share_of(reach[i] + emitted[i], *log_z);
  for (int32_t t = last;; t--, reach -= tags, emitted -= tags) {
    float *d_emitted = r->p[4] + (ptrdiff_t)t * tags;
    int32_t gold = r->index[t];
    dgl_team_sync();
    DGL_EACH(i, tags) d_emitted[i] += dy * (posterior[i] - (i == gold ? 1.0f : 0.0f));
    if (t == 0) return;
    float *earlier = r->p[6] + (ptrdiff_t)((t - 1) % 2) * tags;
    for (int32_t j = 0; j < tags; j++) {
      const float *from = transitions + (ptrdiff_t)j * tags;
      float *d_from = d_transitions + (ptrdiff_t)j * tags, sum = 0.0f;
      double before = reach[j - tags] + emitted[j - tags];
      int32_t taken = j == r->index[t - 1] ? gold : -1;
      DGL_EACH_SUM(i, tags, sum) {
        float both = posterior[i] * dgl_share_of(before + from[i], reach[i]);
        d_from[i] += dy * (both - (i == taken ? 1.0f : 0.0f));
        sum += both;
      }
      sum = dgl_team_sum(sum);
      if (dgl_team_leads()) earlier[j] = sum;
    }
    posterior = earlier;
  }
}

/* emissions, transitions, y, and room for `reach`. The one index is the length. Finding each predecessor anew on the
 * way back is cheaper than noting them all on the way there. */
DGL_SHARED void dgl_row_crf_decode(const dgl_row *r) {
  const float *emissions = r->p[0], *transitions = r->p[1], *onward = NULL;
  ptrdiff_t tags = r->n[0], length = r->index[0];
  double *reach = dgl_doubles_in(r->p[3]);
  DGL_EACH(i, r->n[0]) reach[i] = 0.0;
  for (ptrdiff_t t = 0; t + 1 < length; t++)
    dgl_crf_advance(reach + t * tags, emissions + t * tags, transitions, r->n[0]);
  dgl_team_sync();
  if (!dgl_team_leads()) return;
  for (ptrdiff_t t = length - 1; t >= 0; t--) {
    int32_t best = dgl_crf_best(reach + t * tags, emissions + t * tags, onward, r->n[0]);
    r->p[2][t] = (float)(best + 1);
    onward = transitions + best;
  }
}

/* ---- CTC. The states are the targets with blanks around each. The indices are the length and then the states' labels.
 * The labels and each column of scores have a margin of two on both sides, so that no loop has edge cases. ---- */

typedef struct {
  int32_t length, states;
  ptrdiff_t step;
  const int32_t *label;
  double *scores; /* column t + 1 is for the paths that end at position t; two spare columns follow */
} dgl_lattice;

DGL_SHARED dgl_lattice dgl_lattice_of(const dgl_row *r, float *room) {
  dgl_lattice l = {r->index[0], r->indices - 5, r->indices - 1, r->index + 3, dgl_doubles_in(room) + 2};
  return l;
}

/* Sets a column, margins and all, to -∞, but for 0 at the state `start`, if that is one. */
DGL_SHARED void dgl_ctc_clear(const dgl_lattice *l, double *column, int32_t start) {
  DGL_EACH(s, l->states + 4) column[s - 2] = s - 2 == start ? 0.0 : -INFINITY;
}

/* One position onwards if `way` is 1, and one back if it is -1. */
DGL_SHARED void dgl_ctc_advance(const dgl_lattice *l, const double *from, double *to, const float *log_probs, int way) {
  const int32_t *label = l->label, *skipped_from = label - (ptrdiff_t)2 * way;
  const double *near = from - way, *far = near - way;
  dgl_ctc_clear(l, to, INT32_MIN);
  dgl_team_sync();
  DGL_EACH(s, l->states) to[s] = log_probs[label[s]];
  DGL_EACH(s, l->states) {
    double skip = far[s] + (skipped_from[s] == label[s] ? -INFINITY : 0.0f);
    double most = dgl_higher(dgl_higher(from[s], near[s]), skip);
    to[s] += most + dgl_log(dgl_share_of(from[s], most) + dgl_share_of(near[s], most) + dgl_share_of(skip, most));
  }
  dgl_team_sync();
}

/* Fills in the scores, and returns the logarithm of the targets' probability. */
DGL_SHARED double dgl_ctc_forward(const dgl_lattice *l, const float *log_probs, int32_t labels) {
  double *column = l->scores;
  dgl_ctc_clear(l, column, 0);
  for (int32_t t = 0; t < l->length; t++, column += l->step, log_probs += labels)
    dgl_ctc_advance(l, column, column + l->step, log_probs, 1);
  double on_blank = column[l->states - 1], on_label = column[l->states - 2], most = dgl_higher(on_blank, on_label);
  return most + dgl_log(dgl_share_of(on_blank, most) + dgl_share_of(on_label, most));
}

/* log_probs, room, y. */
DGL_SHARED void dgl_row_ctc_loss(const dgl_row *r) {
  dgl_lattice l = dgl_lattice_of(r, r->p[1]);
  double whole = dgl_ctc_forward(&l, r->p[0], r->n[0]);
  if (dgl_team_leads()) r->p[2][0] = (float)-whole;
}

/* log_probs, room, dy, dx. Adds to dx. */
DGL_SHARED void dgl_row_ctc_slope(const dgl_row *r) {
  dgl_lattice l = dgl_lattice_of(r, r->p[1]);
  ptrdiff_t labels = r->n[0];
  double whole = dgl_ctc_forward(&l, r->p[0], r->n[0]), *spare = l.scores + (l.length + 1LL) * l.step;
  dgl_ctc_clear(&l, spare + l.length % 2 * l.step, l.states - 1);
  for (ptrdiff_t t = l.length - 1; t >= 0; t--) {
    const float *log_probs = r->p[0] + t * labels;
    double *rest = spare + t % 2 * l.step, *column = l.scores + (t + 1) * l.step;
    dgl_ctc_advance(&l, spare + (t + 1) % 2 * l.step, rest, log_probs, -1);
    /* Both halves of a path count position t. */
    DGL_EACH(s, l.states) column[s] += rest[s] - dgl_at_least(log_probs[l.label[s]], -FLT_MAX);
    DGL_EACH(s, l.states) column[s] = dgl_share_of(column[s], whole);
  }
  dgl_team_sync();
  float dy = r->p[2][0];
  DGL_EACH(t, l.length) { /* states may share a label, but positions share nothing */
    const double *posterior = l.scores + (t + 1) * l.step;
    float *dx = r->p[3] + t * labels;
    for (int32_t s = 0; s < l.states; s++) dx[l.label[s]] -= dy * (float)posterior[s];
  }
}

#endif
