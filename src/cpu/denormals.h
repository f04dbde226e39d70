/* This thread's treatment of denormal numbers. Decaying moments and saturated gates make them all the time, and many
 * processors take a hundred times as long over one, so the engine computes with them flushed to zero. */
#ifndef DGL_CPU_DENORMALS_H
#define DGL_CPU_DENORMALS_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
enum { DGL_FLUSH_BITS = 0x8040 }; /* of results, and of inputs */
static inline uint64_t dgl_float_mode(void) { return _mm_getcsr(); }
static inline void dgl_set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { DGL_FLUSH_BITS = 1 << 24 };
static inline uint64_t dgl_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void dgl_set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { DGL_FLUSH_BITS = 0 };
static inline uint64_t dgl_float_mode(void) { return 0; }
static inline void dgl_set_float_mode(uint64_t mode) { (void)mode; }
#endif

/* Returns the mode to restore. */
static inline uint64_t dgl_flush_denormals(void) {
  uint64_t mode = dgl_float_mode();
  dgl_set_float_mode(mode | DGL_FLUSH_BITS);
  return mode;
}

#endif
