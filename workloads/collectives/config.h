/* These settings say how a job's collectives run. The help of loom_collective_params explains
 * each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { LOOM_LIBRARY_AUTO, LOOM_LIBRARY_PLAIN, LOOM_LIBRARY_NCCL } loom_library;

typedef struct {
    int library;              /* a loom_library */
    int algorithm;            /* an index into loom_algorithm_names */
    int protocol;             /* a loom_protocol */
    int64_t channels;         /* or LOOM_AUTO */
    int64_t slice;            /* bytes, or LOOM_AUTO */
    int64_t slots;            /* in a connection's buffer */
    bool pxn;                 /* data is relayed over NVLink to the GPU on the receiver's rail */
    bool hierarchical;        /* a collective across sites runs in phases */
    int64_t reuse_above;      /* transfers, or LOOM_AUTO for never */
    const char *const *msccl; /* paths, up to a NULL; or NULL */
} loom_collective_config;
