/* This file lists the columns of each table, and computes the digest over them. */
#include "records/tables.h"

#include "sim/random.h"

/* clang-format off */
#define TYPE_OF(value) _Generic(value, uint32_t: LOOM_COLUMN_U32, int64_t: LOOM_COLUMN_I64, \
                                double: LOOM_COLUMN_F64, char *: LOOM_COLUMN_TEXT)
#define DESCRIBE(name, field, digest, added_later) {name, TYPE_OF(((ROW *)0)->field), \
    LOOM_DIGEST_##digest, added_later, offsetof(ROW, field), sizeof(((ROW *)0)->field)}
/* clang-format on */

/* Each of these describes a field of the struct that ROW names. The digest rule matters only in a
 * table that is `digested`. */
#define COLUMN(field) DESCRIBE(#field, field, ALWAYS, false)
#define IF_NONZERO(field) DESCRIBE(#field, field, IF_NONZERO, false)
#define UNDIGESTED(field) DESCRIBE(#field, field, NEVER, false)
#define ADDED_LATER(field, digest) DESCRIBE(#field, field, digest, true)
#define NAMED(name, field) DESCRIBE(name, field, ALWAYS, false)

#define ROW loom_node_row
static const loom_column node_columns[] = {COLUMN(node),
                                           COLUMN(ports),
                                           COLUMN(name),
                                           COLUMN(tier),
                                           COLUMN(buffer_bytes),
                                           COLUMN(shared_pool_bytes),
                                           COLUMN(file_id),
                                           COLUMN(gpus),
                                           ADDED_LATER(group, NEVER),
                                           {0}};
#undef ROW

#define ROW loom_link_row
static const loom_column link_columns[] = {COLUMN(link),
                                           COLUMN(a_node),
                                           COLUMN(a_port),
                                           COLUMN(b_node),
                                           COLUMN(b_port),
                                           COLUMN(rate_bps),
                                           COLUMN(delay_ps),
                                           COLUMN(loss),
                                           COLUMN(ber),
                                           COLUMN(burst),
                                           {0}};
#undef ROW

#define ROW loom_model_row
static const loom_column model_columns[] = {COLUMN(kind), COLUMN(text), {0}};
#undef ROW

#define ROW loom_cable_row
static const loom_column cable_columns[] = {
    COLUMN(link),        COLUMN(a_node),      COLUMN(a_port), COLUMN(b_node), COLUMN(b_port),
    COLUMN(a_port_name), COLUMN(b_port_name), COLUMN(label),  COLUMN(type),   {0}};
#undef ROW

#define ROW loom_job_row
static const loom_column job_columns[] = {COLUMN(job),
                                          COLUMN(ranks),
                                          COLUMN(steps),
                                          COLUMN(name),
                                          COLUMN(kind),
                                          COLUMN(start_ps),
                                          COLUMN(stages),
                                          COLUMN(requests),
                                          COLUMN(tokens),
                                          COLUMN(model_flops),
                                          COLUMN(peak_flops),
                                          ADDED_LATER(precision, NEVER),
                                          NAMED("weight_bytes", memory.weights),
                                          NAMED("gradient_bytes", memory.gradients),
                                          NAMED("optimizer_bytes", memory.optimizer),
                                          NAMED("activation_bytes", memory.activations),
                                          COLUMN(capacity_bytes),
                                          ADDED_LATER(range_factor, NEVER),
                                          ADDED_LATER(unmeasured, NEVER),
                                          COLUMN(recorded_ps),
                                          COLUMN(samples),
                                          COLUMN(lookups),
                                          COLUMN(rows_read),
                                          {0}};
#undef ROW

#define ROW loom_place_row
static const loom_column place_columns[] = {COLUMN(job), COLUMN(rank),     COLUMN(node),
                                            COLUMN(gpu), COLUMN(start_ps), COLUMN(memory_bytes),
                                            {0}};
#undef ROW

#define ROW loom_request_row
static const loom_column request_columns[] = {
    COLUMN(job),        COLUMN(request),        COLUMN(prompt_tokens), COLUMN(output_tokens),
    COLUMN(arrival_ps), COLUMN(first_token_ps), COLUMN(end_ps),        {0}};
#undef ROW

#define ROW loom_path_row
/* clang-format off */
#define PART(name, field) NAMED(name "_ps", breakdown.field)
#define LATER_PART(name, field) DESCRIBE(name "_ps", breakdown.field, NEVER, true)
#define WAITS(name, use) PART(name "_wire", communication[use][LOOM_ON_WIRE]), \
    PART(name "_queueing", communication[use][LOOM_IN_QUEUE]), \
    PART(name "_paused", communication[use][LOOM_IN_PAUSE]), \
    LATER_PART(name "_recovery", communication[use][LOOM_IN_RECOVERY]), \
    LATER_PART(name "_rate_cuts", communication[use][LOOM_IN_RATE_CUT])
static const loom_column path_columns[] = {
    COLUMN(job), COLUMN(rank), COLUMN(end_ps), COLUMN(working_ps), COLUMN(transfer_ps),
    PART("compute", compute), PART("host", host),
    WAITS("tensor", LOOM_FOR_TENSOR), WAITS("context", LOOM_FOR_CONTEXT),
    WAITS("expert", LOOM_FOR_EXPERT), WAITS("pipeline", LOOM_FOR_PIPELINE),
    WAITS("data", LOOM_FOR_DATA), WAITS("embedding", LOOM_FOR_EMBEDDING),
    WAITS("other", LOOM_FOR_OTHER),
    PART("nvlink_held", held_up[0]), PART("leaf_held", held_up[1]),
    PART("spine_held", held_up[2]), PART("core_held", held_up[3]),
    PART("border_held", held_up[4]), {0}};
/* clang-format on */
#undef ROW

#define ROW loom_step_row
static const loom_column step_columns[] = {COLUMN(job),
                                           COLUMN(rank),
                                           COLUMN(step),
                                           COLUMN(start_ps),
                                           COLUMN(end_ps),
                                           COLUMN(device_ps),
                                           COLUMN(exposed_comm_ps),
                                           COLUMN(collective_ps),
                                           COLUMN(collective_bytes),
                                           COLUMN(bus_bytes),
                                           COLUMN(work_ps),
                                           COLUMN(worked_ps),
                                           ADDED_LATER(reused_bytes, NEVER),
                                           {0}};
#undef ROW

#define ROW loom_operation_row
static const loom_column operation_columns[] = {
    COLUMN(job),         COLUMN(rank),      COLUMN(step), COLUMN(node), COLUMN(id),
    COLUMN(released_by), COLUMN(last_peer), COLUMN(name), COLUMN(kind), COLUMN(bytes),
    COLUMN(start_ps),    COLUMN(end_ps),    {0}};
#undef ROW

#define ROW loom_flow_row
static const loom_column flow_columns[] = {COLUMN(job),
                                           COLUMN(src),
                                           COLUMN(dst),
                                           COLUMN(qp),
                                           COLUMN(id),
                                           COLUMN(size_bytes),
                                           COLUMN(start_ps),
                                           COLUMN(fct_ps),
                                           COLUMN(ideal_fct_ps),
                                           COLUMN(slowdown),
                                           COLUMN(completed),
                                           COLUMN(retransmits),
                                           COLUMN(timeouts),
                                           COLUMN(cnps),
                                           COLUMN(timeout_wait_ps),
                                           IF_NONZERO(dst_port),
                                           IF_NONZERO(warm_up),
                                           IF_NONZERO(cc_header_ps),
                                           IF_NONZERO(src_gpu),
                                           IF_NONZERO(dst_gpu),
                                           IF_NONZERO(src_nic),
                                           IF_NONZERO(dst_nic),
                                           IF_NONZERO(fallbacks),
                                           {0}};
#undef ROW

#define ROW loom_port_row
static const loom_column port_columns[] = {COLUMN(node),
                                           COLUMN(port),
                                           COLUMN(link),
                                           COLUMN(peer_node),
                                           COLUMN(rate_bps),
                                           COLUMN(headroom_bytes),
                                           COLUMN(tx_packets),
                                           COLUMN(tx_bytes),
                                           COLUMN(tx_data_packets),
                                           COLUMN(delivered_bytes),
                                           COLUMN(max_queue_bytes),
                                           COLUMN(ecn_marks),
                                           COLUMN(cnps_sent),
                                           COLUMN(pauses_sent),
                                           COLUMN(paused_ps),
                                           COLUMN(link_drops),
                                           COLUMN(buffer_drops),
                                           COLUMN(headroom_drops),
                                           IF_NONZERO(watchdog_storms),
                                           IF_NONZERO(watchdog_drops),
                                           IF_NONZERO(parity_bytes),
                                           IF_NONZERO(resent_bytes),
                                           IF_NONZERO(wasted_bytes),
                                           IF_NONZERO(late_packets),
                                           IF_NONZERO(duplicate_packets),
                                           IF_NONZERO(trimmed_packets),
                                           IF_NONZERO(credit_wait_ps),
                                           UNDIGESTED(out_of_order_packets),
                                           IF_NONZERO(link_downs),
                                           IF_NONZERO(down_drops),
                                           IF_NONZERO(fec_corrected),
                                           IF_NONZERO(fec_uncorrectable),
                                           IF_NONZERO(slowed_ps),
                                           IF_NONZERO(down_ps),
                                           IF_NONZERO(isolations),
                                           UNDIGESTED(pcie_rate_bps),
                                           UNDIGESTED(pauses_caused),
                                           UNDIGESTED(least_marked_bytes),
                                           UNDIGESTED(marks_received),
                                           UNDIGESTED(cnps_handled),
                                           UNDIGESTED(naks_received),
                                           UNDIGESTED(resent_packets),
                                           UNDIGESTED(ack_timeouts),
                                           UNDIGESTED(timeout_wait_ps),
                                           UNDIGESTED(failed_qps),
                                           UNDIGESTED(slow_drain_ps),
                                           ADDED_LATER(adaptive_timeouts, NEVER),
                                           ADDED_LATER(qp_timeout_wait_ps, NEVER),
                                           ADDED_LATER(loss_probes, IF_NONZERO),
                                           ADDED_LATER(throttled_ps, NEVER),
                                           ADDED_LATER(train_packets, IF_NONZERO),
                                           ADDED_LATER(skipped_packets, IF_NONZERO),
                                           ADDED_LATER(reused_messages, IF_NONZERO),
                                           ADDED_LATER(reused_packets, IF_NONZERO),
                                           ADDED_LATER(fluid_packets, IF_NONZERO),
                                           ADDED_LATER(link_replays, IF_NONZERO),
                                           {0}};
#undef ROW

#define ROW loom_fault_row
static const loom_column fault_columns[] = {COLUMN(fault),
                                            COLUMN(kind),
                                            COLUMN(place),
                                            COLUMN(node),
                                            COLUMN(index),
                                            COLUMN(start_ps),
                                            COLUMN(end_ps),
                                            COLUMN(margin_db),
                                            COLUMN(bit_error_rate),
                                            COLUMN(frame_loss),
                                            {0}};
#undef ROW

#define ROW loom_counter_sample
static const loom_column counter_columns[] = {
    COLUMN(time_ps),   COLUMN(interval_ps), COLUMN(node),  COLUMN(port),
    COLUMN(peer_node), COLUMN(name),        COLUMN(value), {0}};
#undef ROW

#define ROW loom_delay_row
/* clang-format off */
#define DELAY(name, part) NAMED(name "_ps", parts[part])
static const loom_column delay_columns[] = {
    COLUMN(job), COLUMN(src), COLUMN(dst), COLUMN(qp), COLUMN(node), COLUMN(port),
    COLUMN(peer_node), COLUMN(packets), COLUMN(first_ps), DELAY("host", LOOM_IN_HOST),
    DELAY("serialisation", LOOM_SERIALISING), DELAY("propagation", LOOM_PROPAGATING),
    DELAY("switch", LOOM_SWITCHING), DELAY("queueing", LOOM_QUEUEING),
    DELAY("paused", LOOM_PAUSED), {0}};
/* clang-format on */
#undef ROW

#define ROW loom_shard_row
static const loom_column shard_columns[] = {
    COLUMN(job),  COLUMN(table),   COLUMN(sharding), COLUMN(rank),
    COLUMN(rows), COLUMN(columns), COLUMN(lookups),  {0}};
#undef ROW

#define ROW loom_offload_row
static const loom_column offload_columns[] = {
    COLUMN(node),     COLUMN(requests),    COLUMN(hits),     COLUMN(merges),
    COLUMN(bypasses), COLUMN(stalls),      COLUMN(stall_ps), COLUMN(peak_entries),
    COLUMN(chunks),   COLUMN(all_reduces), COLUMN(refusals), {0}};
#undef ROW

#define ROW loom_cut_row
static const loom_column cut_columns[] = {COLUMN(cut),
                                          COLUMN(name),
                                          COLUMN(policy),
                                          COLUMN(links),
                                          COLUMN(arbiter_node),
                                          COLUMN(rate_bps),
                                          COLUMN(tx_bytes),
                                          COLUMN(max_queue_bytes),
                                          COLUMN(transfers),
                                          COLUMN(granted_bytes),
                                          COLUMN(control_bytes),
                                          COLUMN(longest_wait_ps),
                                          {0}};
#undef ROW

#define ROW loom_port_sample
static const loom_column port_sample_columns[] = {
    COLUMN(time_ps),     COLUMN(node),        COLUMN(port),      COLUMN(peer_node),
    COLUMN(queue_bytes), COLUMN(tx_rate_bps), COLUMN(paused_ps), {0}};
#undef ROW

#define ROW loom_flow_sample
static const loom_column flow_sample_columns[] = {COLUMN(time_ps),
                                                  COLUMN(src),
                                                  COLUMN(dst),
                                                  COLUMN(qp),
                                                  COLUMN(allowed_rate_bps),
                                                  COLUMN(tx_rate_bps),
                                                  COLUMN(unacked_packets),
                                                  COLUMN(rtt_ps),
                                                  COLUMN(rtt_samples),
                                                  {0}};
#undef ROW

#define ROW loom_cc_sample
static const loom_column cc_sample_columns[] = {
    COLUMN(time_ps), COLUMN(src), COLUMN(dst), COLUMN(qp), COLUMN(name), COLUMN(value), {0}};
#undef ROW

#define ROW loom_fabric_sample
static const loom_column fabric_sample_columns[] = {COLUMN(time_ps),     COLUMN(goodput_bps),
                                                    COLUMN(queue_bytes), COLUMN(node),
                                                    COLUMN(peer_node),   {0}};
#undef ROW

#define ROW loom_pause_row
static const loom_column pause_columns[] = {
    COLUMN(node),   COLUMN(port), COLUMN(peer_node), COLUMN(traffic_class), COLUMN(start_ps),
    COLUMN(end_ps), {0}};
#undef ROW

#define ROW loom_packet_row
static const loom_column packet_columns[] = {COLUMN(time_ps),
                                             COLUMN(node),
                                             COLUMN(port),
                                             COLUMN(peer_node),
                                             COLUMN(kind),
                                             COLUMN(wire_bytes),
                                             COLUMN(payload_bytes),
                                             COLUMN(dscp),
                                             COLUMN(src),
                                             COLUMN(dst),
                                             COLUMN(qp),
                                             COLUMN(psn),
                                             COLUMN(udp_source),
                                             COLUMN(marked),
                                             COLUMN(wants_ack),
                                             COLUMN(ends_message),
                                             COLUMN(named_priorities),
                                             COLUMN(paused_priorities),
                                             COLUMN(quanta),
                                             {0}};
#undef ROW

#define TABLE(title, row, list) .name = (title), .row_size = sizeof(row), .columns = (list)

const loom_table *loom_table_of(loom_table_id id) {
    static const loom_table tables[LOOM_TABLE_COUNT] = {
        [LOOM_TABLE_NODES] = {TABLE("nodes", loom_node_row, node_columns)},
        [LOOM_TABLE_LINKS] = {TABLE("links", loom_link_row, link_columns)},
        [LOOM_TABLE_JOBS] = {TABLE("jobs", loom_job_row, job_columns)},
        [LOOM_TABLE_STEPS] = {TABLE("steps", loom_step_row, step_columns)},
        [LOOM_TABLE_OPERATIONS] = {TABLE("operations", loom_operation_row, operation_columns),
                                   .digested = true},
        [LOOM_TABLE_FLOWS] = {TABLE("flows", loom_flow_row, flow_columns), .digested = true},
        [LOOM_TABLE_PORTS] = {TABLE("ports", loom_port_row, port_columns), .digested = true},
        [LOOM_TABLE_PORT_SERIES] = {TABLE("series/ports", loom_port_sample, port_sample_columns)},
        [LOOM_TABLE_FLOW_SERIES] = {TABLE("series/flows", loom_flow_sample, flow_sample_columns)},
        [LOOM_TABLE_CC_SERIES] = {TABLE("series/cc", loom_cc_sample, cc_sample_columns)},
        [LOOM_TABLE_FABRIC_SERIES] = {TABLE("series/fabric", loom_fabric_sample,
                                            fabric_sample_columns)},
        [LOOM_TABLE_PATHS] = {TABLE("paths", loom_path_row, path_columns)},
        [LOOM_TABLE_PLACES] = {TABLE("places", loom_place_row, place_columns)},
        [LOOM_TABLE_REQUESTS] = {TABLE("requests", loom_request_row, request_columns),
                                 .digested = true},
        [LOOM_TABLE_CUTS] = {TABLE("cuts", loom_cut_row, cut_columns), .digested = true},
        [LOOM_TABLE_OFFLOADS] = {TABLE("offloads", loom_offload_row, offload_columns),
                                 .digested = true},
        [LOOM_TABLE_SHARDS] = {TABLE("shards", loom_shard_row, shard_columns)},
        [LOOM_TABLE_CABLES] = {TABLE("cables", loom_cable_row, cable_columns)},
        [LOOM_TABLE_FAULTS] = {TABLE("faults", loom_fault_row, fault_columns)},
        [LOOM_TABLE_COUNTERS] = {TABLE("series/counters", loom_counter_sample, counter_columns)},
        [LOOM_TABLE_DELAYS] = {TABLE("delays", loom_delay_row, delay_columns)},
        [LOOM_TABLE_MODELS] = {TABLE("models", loom_model_row, model_columns), .added_later = true},
        [LOOM_TABLE_PAUSES] = {TABLE("pauses", loom_pause_row, pause_columns)},
        [LOOM_TABLE_PACKETS] = {TABLE("packets", loom_packet_row, packet_columns)},
    };
    return &tables[id];
}

uint64_t loom_row_digest(loom_table_id id, const void *row) {
    const loom_table *table = loom_table_of(id);
    if (!table->digested)
        return 0;
    uint64_t hash = id;
    for (const loom_column *column = table->columns; column->name; column++) {
        const void *field = (const char *)row + column->offset;
        if ((column->type != LOOM_COLUMN_U32 && column->type != LOOM_COLUMN_I64) ||
            column->digest == LOOM_DIGEST_NEVER)
            continue;
        uint64_t value =
            column->type == LOOM_COLUMN_U32 ? *(const uint32_t *)field : *(const uint64_t *)field;
        if (column->digest == LOOM_DIGEST_ALWAYS)
            hash = loom_hash(hash, value);
        else if (value)
            hash = loom_hash(loom_hash(hash, column->offset), value);
    }
    return hash;
}
