/* Circular convolution: term by term if the vectors are short, and otherwise by a fast Fourier transform in doubles.
 *
 * Two real vectors of at most m elements are multiplied as polynomials modulo xᵐ - i, where m is a power of two. The
 * real parts of the result are then the first m terms of their whole product, and the imaginary parts the rest.
 *
 * Each level of the transform splits a residue modulo x²ʰ - s² into those modulo xʰ - s and xʰ + s. The residues form
 * a binary tree, whose root is node 1. It stops at residues of one chunk, which are multiplied term by term. So every
 * loop runs over whole vectors with a single s, and nothing is ever reordered. */
#ifdef DGL_ROW
DGL_ROW(short_circular)
DGL_ROW(circular_roots)
DGL_ROW(circular)
#else

#include "device/row.h"
#include "device/rows/chunk.h"

/* u, v, y, of n[0] elements, and room for four times n[1], which is n[0] rounded up to tiles. It correlates if n[2] is
 * 1. A convolution is the correlation of u backwards with v from its second element on. */
DGL_SHARED void dgl_row_short_circular(const dgl_row *r) {
  const float *u = r->p[0], *v = r->p[1];
  int32_t n = r->n[0], padded = r->n[1], correlate = r->n[2];
  float *a = r->p[3], *sums = a + padded, *twice = sums + padded;
  DGL_EACH(i, 4 * padded) a[i] = 0.0f;
  dgl_team_sync();
  DGL_EACH(i, n) twice[i] = twice[n + i] = v[i];
  if (correlate) {
    DGL_EACH(i, n) a[i] = u[i];
  } else {
    DGL_EACH(i, n) a[i] = u[n - 1 - i];
  }
  dgl_team_sync();
  const float *b = twice + !correlate;
  int32_t quarter = padded / 4;
  for (int32_t first = 0; first < 8 && first < n; first += 2) { /* eight short sums round less than one long one */
    DGL_EACH(k, quarter) {
      const float *b0 = b + k, *b1 = b0 + quarter, *b2 = b1 + quarter, *b3 = b2 + quarter;
      float even0 = 0, even1 = 0, even2 = 0, even3 = 0, odd0 = 0, odd1 = 0, odd2 = 0, odd3 = 0;
      ptrdiff_t i = first;
      do {
        even0 += a[i] * b0[i], odd0 += a[i + 1] * b0[i + 1];
        even1 += a[i] * b1[i], odd1 += a[i + 1] * b1[i + 1];
        even2 += a[i] * b2[i], odd2 += a[i + 1] * b2[i + 1];
        even3 += a[i] * b3[i], odd3 += a[i + 1] * b3[i + 1];
      } while ((i += 8) < n);
      sums[k] += even0 + odd0;
      sums[k + quarter] += even1 + odd1;
      sums[k + 2 * quarter] += even2 + odd2;
      sums[k + 3 * quarter] += even3 + odd3;
    }
  }
  dgl_team_sync();
  DGL_EACH(k, n) dgl_row_put(r, 2, k, sums[k]);
}

/* The s of each node below n[0]. */
DGL_SHARED void dgl_row_circular_roots(const dgl_row *r) {
  const double pi = 3.14159265358979324;
  dgl_complex *root = (dgl_complex *)r->p[0];
  DGL_EACH_APART(node, r->n[0]) {
    double angle = 0, weight = 1;
    for (int32_t path = node; path > 1; path /= 2, weight /= 2) angle += path % 2 * weight;
    angle = pi * (angle + weight / 2) / 2;
    root[node].re = cos(angle);
    root[node].im = sin(angle);
  }
}

DGL_SHARED dgl_complex dgl_term_of(const dgl_chunk *c, int32_t l) {
  dgl_complex z = {c->re[l], c->im[l]};
  return z;
}

DGL_SHARED void dgl_set_term(dgl_chunk *c, int32_t l, dgl_complex z) { c->re[l] = z.re, c->im[l] = z.im; }

/* Splits a pair of terms; or if `back`, undoes that but for a factor of 2. */
DGL_SHARED void dgl_butterfly(dgl_complex *low, dgl_complex *high, dgl_complex s, bool back) {
  dgl_complex a = *low, b = *high;
  if (back) {
    low->re = a.re + b.re, low->im = a.im + b.im;
    high->re = s.re * (a.re - b.re) + s.im * (a.im - b.im), high->im = s.re * (a.im - b.im) - s.im * (a.re - b.re);
  } else {
    low->re = a.re + s.re * b.re - s.im * b.im, low->im = a.im + s.re * b.im + s.im * b.re;
    high->re = 2 * a.re - low->re, high->im = 2 * a.im - low->im;
  }
}

DGL_SHARED void dgl_two_terms(dgl_chunk *low, dgl_chunk *high, int32_t l, dgl_complex s, bool back) {
  dgl_complex a = dgl_term_of(low, l), b = dgl_term_of(high, l);
  dgl_butterfly(&a, &b, s, back);
  dgl_set_term(low, l, a), dgl_set_term(high, l, b);
}

DGL_SHARED void dgl_four_terms(dgl_chunk *x, ptrdiff_t gap, int32_t l, dgl_complex s, dgl_complex left,
                               dgl_complex right, bool back) {
  dgl_complex a = dgl_term_of(x, l), b = dgl_term_of(x + gap, l);
  dgl_complex c = dgl_term_of(x + 2 * gap, l), d = dgl_term_of(x + 3 * gap, l);
  if (!back) dgl_butterfly(&a, &c, s, back), dgl_butterfly(&b, &d, s, back);
  dgl_butterfly(&a, &b, left, back), dgl_butterfly(&c, &d, right, back);
  if (back) dgl_butterfly(&a, &c, s, back), dgl_butterfly(&b, &d, s, back);
  dgl_set_term(x, l, a), dgl_set_term(x + gap, l, b), dgl_set_term(x + 2 * gap, l, c), dgl_set_term(x + 3 * gap, l, d);
}

/* The root's level alone. */
DGL_SHARED void dgl_top_level(dgl_chunk *x, int32_t chunks, const dgl_complex *root, bool back) {
  dgl_complex s = root[1];
  dgl_team_sync();
  DGL_EACH_APART(c, chunks / 2) {
    dgl_chunk *low = x + c, *high = low + chunks / 2;
    DGL_EACH_OWN(l, DGL_CHUNK) dgl_two_terms(low, high, l, s, back);
  }
}

/* The level whose residues have 4 << shift chunks, and the one below it. Two at once halve the traffic to the cache. */
DGL_SHARED void dgl_two_levels(dgl_chunk *x, int32_t chunks, int32_t shift, const dgl_complex *root, bool back) {
  dgl_team_sync();
  DGL_EACH_APART(four, chunks / 4) {
    ptrdiff_t node = (chunks / 4 + four) >> shift;
    dgl_chunk *first = x + four + 3 * (ptrdiff_t)(four >> shift << shift);
    dgl_complex s = root[node], left = root[2 * node], right = {-left.im, left.re};
    DGL_EACH_OWN(l, DGL_CHUNK) dgl_four_terms(first, (ptrdiff_t)1 << shift, l, s, left, right, back);
  }
}

/* Modulo x⁸ - w, what a product with b wraps round is a product with w b. */
typedef struct {
  double re[2 * DGL_CHUNK], im[2 * DGL_CHUNK]; /* w b, and then b */
} dgl_wrapped;

DGL_SHARED void dgl_wrap_chunk(dgl_wrapped *to, const dgl_chunk *b, dgl_complex w) {
  DGL_EACH_OWN(l, DGL_CHUNK) {
    to->re[l] = w.re * b->re[l] - w.im * b->im[l];
    to->im[l] = w.re * b->im[l] + w.im * b->re[l];
    to->re[DGL_CHUNK + l] = b->re[l];
    to->im[DGL_CHUNK + l] = b->im[l];
  }
}

DGL_SHARED void dgl_multiply_chunks(dgl_chunk *product, const dgl_chunk *a, const dgl_wrapped *b) {
  DGL_EACH_OWN(l, DGL_CHUNK) {
    double rr = 0, ii = 0, ri = 0, ir = 0;
    for (int j = 0; j < DGL_CHUNK; j++) {
      rr += a->re[j] * b->re[DGL_CHUNK + l - j];
      ii += a->im[j] * b->im[DGL_CHUNK + l - j];
      ri += a->re[j] * b->im[DGL_CHUNK + l - j];
      ir += a->im[j] * b->re[DGL_CHUNK + l - j];
    }
    product->re[l] = rr - ii;
    product->im[l] = ri + ir;
  }
}

/* b = a b for a few leaves of the tree, from node `first` on. They are wrapped together, since a processor is slow
 * to load a vector from the middle of what it has only just stored. */
enum { DGL_LEAVES_AT_ONCE = DGL_GROUP > 1 ? 16 : 1 };

DGL_SHARED void dgl_multiply_leaves(const dgl_chunk *a, dgl_chunk *b, const dgl_complex *root, int32_t first) {
  dgl_wrapped wrapped[DGL_LEAVES_AT_ONCE];
  for (int32_t c = 0; c < DGL_LEAVES_AT_ONCE; c++) {
    dgl_complex s = root[(first + c) / 2], minus_s = {-s.re, -s.im};
    dgl_wrap_chunk(wrapped + c, b + c, (first + c) % 2 ? minus_s : s);
  }
  for (int32_t c = 0; c < DGL_LEAVES_AT_ONCE; c++) dgl_multiply_chunks(b + c, a + c, wrapped + c);
}

/* Sets the chunks to the n elements x[0], x[step], ..., and zeros. */
DGL_SHARED void dgl_fill_chunks(dgl_chunk *to, int32_t chunks, const float *x, int32_t n, ptrdiff_t step) {
  DGL_EACH_APART(c, chunks) {
    ptrdiff_t start = (ptrdiff_t)c * DGL_CHUNK;
    DGL_EACH_OWN(l, DGL_CHUNK) to[c].re[l] = to[c].im[l] = 0;
    if (start + DGL_CHUNK <= n) {
      DGL_EACH_OWN(l, DGL_CHUNK) to[c].re[l] = x[(start + l) * step];
    } else {
      for (ptrdiff_t i = start; i < n; i++) to[c].re[i - start] = x[i * step];
    }
  }
}

/* u, v, y, of n[0] elements; the roots; and room for twice 2^n[1] chunks, at least 16. If n[2] is 1, u is taken
 * backwards, which makes a correlation whose first term is the last of the convolution. */
DGL_SHARED void dgl_row_circular(const dgl_row *r) {
  int32_t n = r->n[0], levels = r->n[1], chunks = 1 << levels;
  const dgl_complex *root = (const dgl_complex *)r->p[3];
  dgl_chunk *a = (dgl_chunk *)r->p[4], *b = a + chunks;
  if (r->n[2])
    dgl_fill_chunks(a, chunks, r->p[0] + n - 1, n, -1);
  else
    dgl_fill_chunks(a, chunks, r->p[0], n, 1);
  dgl_fill_chunks(b, chunks, r->p[1], n, 1);
  for (dgl_chunk *x = a; x <= b; x += chunks) {
    if (levels % 2) dgl_top_level(x, chunks, root, false);
    for (int32_t shift = levels - levels % 2 - 2; shift >= 0; shift -= 2) dgl_two_levels(x, chunks, shift, root, false);
  }
  dgl_team_sync();
  DGL_EACH_APART(few, chunks / DGL_LEAVES_AT_ONCE) {
    int32_t c = few * DGL_LEAVES_AT_ONCE;
    dgl_multiply_leaves(b + c, a + c, root, chunks + c);
  }
  for (int32_t shift = 0; shift + 2 <= levels; shift += 2) dgl_two_levels(a, chunks, shift, root, true);
  if (levels % 2) dgl_top_level(a, chunks, root, true);

  double *term = (double *)b, scale = 1.0 / chunks;
  dgl_team_sync();
  DGL_EACH_APART(c, chunks) {
    DGL_EACH_OWN(l, DGL_CHUNK) {
      term[(ptrdiff_t)c * DGL_CHUNK + l] = a[c].re[l];
      term[(ptrdiff_t)(chunks + c) * DGL_CHUNK + l] = a[c].im[l];
    }
  }
  dgl_team_sync();
  int32_t first = r->n[2];
  if (first && dgl_team_leads()) dgl_row_put(r, 2, 0, (float)(scale * term[n - 1]));
  DGL_EACH(k, n - first) dgl_row_put(r, 2, first + k, (float)(scale * (term[k] + term[(ptrdiff_t)n + k])));
}

#endif
