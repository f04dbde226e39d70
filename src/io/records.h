/* Saving and loading the tensors of parameters and trainers. What the formats put around them is in lua/dgl/files/. */
#ifndef DGL_IO_RECORDS_H
#define DGL_IO_RECORDS_H

#include "io/encoding.h"
#include "train/trainer.h"

typedef enum {
  DGL_PART_VALUES,
  DGL_PART_UNSCALED, /* the values as the device holds them, without a lookup's running scale */
  DGL_PART_GRADIENT,
  DGL_PART_STATE,
} dgl_part;

/* One tensor of a file, and the tensor on a device that it stands for. */
typedef struct {
  dgl_parameter *parameter;
  dgl_part part;
  dgl_encoding encoding;
  dgl_trainer *trainer;       /* these three name a tensor of state */
  dgl_place_in_trainer place; /* in loading, its `piece` counts for the other parts too */
  int state;

  /* For loading only. */
  int64_t offset;         /* negative for state that the file lacks, which becomes zeros */
  double scale;           /* that goes with the values */
  const int32_t *touched; /* the entries that have a gradient; NULL for all */
  int32_t touched_count;
  int32_t rank; /* that the parameter is to have, given with the values of its first piece */
  bool freeze;  /* the piece, once all is loaded */
  float *fresh; /* starts NULL: memory for the state of a piece that does not exist yet */
} dgl_record;

/* Writes at the file's position, and gives the digest of the values. A factored parameter gives its product. */
dgl_status dgl_save_record(FILE *file, const dgl_record *record, uint64_t *digest);

/* Checks and allocates for all the records before it changes anything; after that only the disk or a device can fail,
 * and the message says that the load was left half done. Loading values zeroes their gradient, so a gradient's record
 * comes later. On failure, `culprit` is the record at fault. */
dgl_status dgl_load_records(FILE *file, dgl_record *records, size_t count, size_t *culprit);

#endif
