/* The seam between a run and its analysis: rows of tables. docs/results.md explains each column. */
#pragma once

#include "sim/clock.h"

#include <glib.h>
#include <stdbool.h>

typedef enum {
    LOOM_TABLE_NODES,
    LOOM_TABLE_LINKS,
    LOOM_TABLE_JOBS,
    LOOM_TABLE_STEPS,
    LOOM_TABLE_OPERATIONS,
    LOOM_TABLE_FLOWS,
    LOOM_TABLE_PORTS,
    LOOM_TABLE_PORT_SERIES,
    LOOM_TABLE_FLOW_SERIES,
    LOOM_TABLE_CC_SERIES,
    LOOM_TABLE_PAUSES,
    LOOM_TABLE_PACKETS,
    LOOM_TABLE_FABRIC_SERIES,
    LOOM_TABLE_COUNT
} loom_table_id;

enum { LOOM_NAME_BYTES = 64, LOOM_SERIES_NAME_BYTES = 32, LOOM_WORD_BYTES = 16 };

typedef struct {
    uint32_t node, ports;
    char name[LOOM_NAME_BYTES], tier[LOOM_WORD_BYTES];
    int64_t buffer_bytes, shared_pool_bytes;
    uint32_t file_id;
} loom_node_row;

typedef struct {
    uint32_t link, a_node, a_port, b_node, b_port;
    int64_t rate_bps, delay_ps;
    double loss;
} loom_link_row;

typedef struct {
    uint32_t job, ranks, steps;
    char name[LOOM_NAME_BYTES], kind[LOOM_WORD_BYTES];
    int64_t start_ps;
} loom_job_row;

/* One rank's part of one step. */
typedef struct {
    uint32_t job, rank, step;
    int64_t start_ps, end_ps;
    int64_t device_ps, exposed_comm_ps, collective_ps;
    int64_t collective_bytes, bus_bytes;
} loom_step_row;

typedef struct {
    uint32_t job, rank, step, node;
    int64_t id, released_by, last_peer;
    char name[LOOM_NAME_BYTES], kind[LOOM_WORD_BYTES];
    int64_t bytes, start_ps, end_ps;
} loom_operation_row;

typedef struct {
    uint32_t job, src, dst, qp;
    int64_t id, size_bytes, start_ps, fct_ps, ideal_fct_ps;
    double slowdown;
    uint32_t completed, retransmits, timeouts, cnps;
    int64_t timeout_wait_ps;
    uint32_t dst_port, warm_up;
    int64_t cc_header_ps;
} loom_flow_row;

typedef struct {
    uint32_t node, port, link, peer_node;
    int64_t rate_bps, headroom_bytes;
    int64_t tx_packets, tx_bytes, tx_data_packets, delivered_bytes, max_queue_bytes;
    int64_t ecn_marks, cnps_sent, pauses_sent, paused_ps;
    int64_t link_drops, buffer_drops, headroom_drops;
    int64_t watchdog_storms, watchdog_drops;
} loom_port_row;

typedef struct {
    int64_t time_ps;
    uint32_t node, port, peer_node;
    int64_t queue_bytes, tx_rate_bps, paused_ps;
} loom_port_sample;

typedef struct {
    int64_t time_ps;
    uint32_t src, dst, qp;
    int64_t allowed_rate_bps, tx_rate_bps, unacked_packets;
    int64_t rtt_ps, rtt_samples;
} loom_flow_sample;

typedef struct {
    int64_t time_ps;
    uint32_t src, dst, qp;
    char name[LOOM_SERIES_NAME_BYTES];
    double value;
} loom_cc_sample;

typedef struct {
    int64_t time_ps, goodput_bps, queue_bytes;
    uint32_t node, peer_node;
} loom_fabric_sample;

typedef struct {
    uint32_t node, port, peer_node, traffic_class;
    int64_t start_ps, end_ps;
} loom_pause_row;

typedef struct {
    int64_t time_ps;
    uint32_t node, port, peer_node;
    char kind[LOOM_WORD_BYTES];
    uint32_t wire_bytes, payload_bytes, dscp, src, dst, qp, psn, udp_source;
    uint32_t marked, wants_ack, ends_message;
    uint32_t named_priorities, paused_priorities, quanta;
} loom_packet_row;

typedef enum {
    LOOM_COLUMN_U32,
    LOOM_COLUMN_I64,
    LOOM_COLUMN_F64,
    LOOM_COLUMN_TEXT
} loom_column_type;

typedef struct {
    const char *name;
    loom_column_type type;
    bool optional; /* a zero is left out of the digest, as in files that lack the column */
    size_t offset, size;
} loom_column;

typedef struct {
    const char *name;
    size_t row_size;
    const loom_column *columns; /* up to one with no name */
    bool digested;
    bool optional; /* a file may lack it */
} loom_table;

const loom_table *loom_table_of(loom_table_id id);

/* A run's digest is the wrapping sum of this over all its rows, so their order does not matter. */
uint64_t loom_row_digest(loom_table_id id, const void *row);

/* Fills a text column, cutting between characters if it must. */
void loom_copy_text(char *column, size_t size, const char *text);

typedef struct {
    void (*take)(void *context, loom_table_id table, const void *row);
    void *context;
} loom_record_sink;

/* Rows that wait to be passed on, each behind the time and node that made it. */
typedef struct {
    GArray *tables[LOOM_TABLE_COUNT];
} loom_batch;

void loom_batch_init(loom_batch *batch);
void loom_batch_clear(loom_batch *batch);
void *loom_batch_add(loom_batch *batch, loom_table_id table, loom_time time, uint32_t node);
void loom_batch_absorb(loom_batch *batch, loom_batch *other);
/* Empties the batch into the sink, by time and then by node. */
void loom_batch_drain(loom_batch *batch, const loom_record_sink *sink);
