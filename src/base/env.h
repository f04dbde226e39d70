/* What every layer of the engine shares: the message of the last failure, and one counted allocator. */
#ifndef DGL_BASE_ENV_H
#define DGL_BASE_ENV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  DGL_OK,
  DGL_EARG,     /* a wrong shape, index or option */
  DGL_ESTATE,   /* a call that the graph or the model does not allow now */
  DGL_ENOMEM,   /* host or device memory ran out, or the limit was reached */
  DGL_EDEVICE,  /* a device is missing or has failed */
  DGL_EINVALID, /* check_validity found a NaN or an infinity */
  DGL_EIO,
  DGL_ESTOPPED, /* the context was interrupted */
} dgl_status;

enum { DGL_MESSAGE_SIZE = 768, DGL_ALIGNMENT = 64 };

typedef struct dgl_env {
  size_t used, peak; /* bytes, on all devices */
  size_t limit;      /* 0: none */
  int64_t fail_in;   /* for specs: the allocation that many from now fails; if negative, all later ones do too */
  void *host;        /* for operations that the embedding program defines */
  char message[DGL_MESSAGE_SIZE];
} dgl_env;

#define DGL_TRY(call)                                                                                                  \
  do {                                                                                                                 \
    dgl_status status_ = (call);                                                                                       \
    if (status_ != DGL_OK) return status_;                                                                             \
  } while (0)

#define DGL_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define DGL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define DGL_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Sets the message. The arguments may include the old one. */
void dgl_set_message(dgl_env *env, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
#define dgl_fail(env, status, ...) (dgl_set_message(env, __VA_ARGS__), (status))

/* Memory aligned to DGL_ALIGNMENT, or NULL with the message set. Only the context's own thread may call these. */
void *dgl_alloc(dgl_env *env, size_t bytes);
void *dgl_alloc_zeroed(dgl_env *env, size_t bytes);
char *dgl_copy_text(dgl_env *env, const char *text);
void dgl_free(dgl_env *env, void *memory);

/* For a device that has memory of its own, so that it counts toward the same total and limit. */
dgl_status dgl_may_allocate(dgl_env *env, size_t bytes);
dgl_status dgl_out_of_memory(dgl_env *env, size_t bytes, const char *where);
void dgl_count_allocation(dgl_env *env, size_t bytes);

/* A growing array: `DGL_ARRAY(int) list = {0}; DGL_TRY(dgl_reserve(env, &list, list.count + 1));`. */
#define DGL_ARRAY(type)                                                                                                \
  struct {                                                                                                             \
    type *at;                                                                                                          \
    size_t count, capacity;                                                                                            \
  }
#define dgl_reserve(env, array, wanted)                                                                                \
  ((size_t)(wanted) <= (array)->capacity                                                                               \
       ? DGL_OK                                                                                                        \
       : dgl_grow(env, &(array)->at, &(array)->capacity, (array)->count, wanted, sizeof(__typeof__(*(array)->at))))
dgl_status dgl_grow(dgl_env *env, void *address_of_items, size_t *capacity, size_t count, size_t wanted, size_t each);

/* Gives back most of the room of an array that is mostly empty. */
#define dgl_trim(env, array)                                                                                           \
  dgl_shrink(env, &(array)->at, &(array)->capacity, (array)->count, sizeof(__typeof__(*(array)->at)))
void dgl_shrink(dgl_env *env, void *address_of_items, size_t *capacity, size_t count, size_t each);

/* Whether the allocation that a `fail_in` counts now is to fail. */
bool dgl_counts_down(int64_t *fail_in);

static inline double dgl_megabytes(size_t bytes) { return (double)bytes / (1 << 20); }

/* Seconds on a clock that never goes back. */
double dgl_now(void);

#ifdef __cplusplus
}
#endif
#endif
