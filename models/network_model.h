/* A network model is what carries messages between hosts. There are four behind the message seam:
 * packets (fabric/packet_model.c), flows (flow/flow_model.c), a hybrid (hybrid/hybrid.h), and a
 * sampler of packets (sampling/sampling.h), which takes the runs that the hybrid cannot.
 *
 * All use the same servers, NICs and queue pairs, which split messages, keep their order and
 * write their rows. They differ in the transport that a queue pair is given, so a model may choose
 * for each connection. The other hooks answer what the rest of a run asks about traffic that is
 * under way. Hooks marked optional may be NULL. */
#pragma once

#include "records/fabric_rows.h"
#include "scenario/scenario.h"
#include "sim/kernel/kernel.h"
#include "sim/message.h"

struct loom_fabric;
struct loom_qp;
struct loom_qp_config;

/* What the test for a run's end needs to know. */
typedef struct {
    bool finished;        /* every client has */
    bool failed;          /* some queue pair has */
    bool has_messages;    /* that are not yet acknowledged */
    bool paused;          /* some message's path is */
    bool is_cut_off;      /* some message's path has a link that is down */
    loom_time busy_until; /* the latest progress, or pending compute, start or retry */
    loom_time next_due;   /* when a message that sends no packets next moves on, or LOOM_NEVER */
} loom_fabric_state;

typedef struct {
    int64_t uncounted_bytes; /* that it has sent, on the wire */
    loom_time lag;           /* of the time that its congestion control is told */
} loom_qp_view;

typedef struct loom_network_model {
    const char *name;           /* its value of `fidelity` */
    loom_network_traits traits; /* all that workloads may know of it */
    bool has_packets;           /* so that switches, faults of links and probes have work to do */
    bool has_trains;            /* most of those packets travel in trains, or are skipped */
    /* Optional: how summaries name the NICs, in place of their congestion control and recovery. */
    const char *nic_title;

    /* Once every node is built. It may set config.model_state, and add one node after the rest. */
    void (*open)(struct loom_fabric *fabric);
    /* Optional, after that: reads its settings and takes the fabric on, or else says why it
     * cannot. */
    bool (*take_on)(struct loom_fabric *fabric, loom_scenario *scenario, const char **obstacle,
                    GError **error);
    void (*close)(struct loom_fabric *fabric); /* if it has set a model_state */
    /* Fills in the nodes and their lookahead. With none, only the heap kernel can run them. */
    void (*plan_kernel)(const struct loom_fabric *fabric, loom_kernel_config *kernel);

    /* For the queue pair that is being opened for this message. */
    const struct loom_transport *(*transport_for)(const struct loom_qp_config *config,
                                                  const loom_message *message);

    /* The rest are called between windows. */

    /* Optional: faults have just changed links, receivers or routes. On the heap kernel it may set
     * timers from `now` on, between loom_node_enter and loom_node_leave. */
    void (*links_changed)(struct loom_fabric *fabric, loom_time now);
    /* Optional: adds the messages that are under way as packets. A retry does not count as pending
     * behind a pause, or in a livelock that went back after `recently`. */
    void (*survey)(const struct loom_fabric *fabric, loom_time recently, loom_fabric_state *state);
    /* Optional: when a message next moves on without any packet, or LOOM_NEVER. */
    loom_time (*next_due)(const struct loom_fabric *fabric);
    /* Payload so far, for the series of goodput. */
    int64_t (*carried_bytes)(const struct loom_fabric *fabric, loom_time now);
    /* Optional: wire bytes that a port has carried beyond those of its packets. */
    int64_t (*port_bytes)(const struct loom_fabric *fabric, uint32_t node, uint32_t port);
    /* Optional: adds what the port's own counters do not have yet. */
    void (*complete_port_row)(const struct loom_fabric *fabric, loom_time now, loom_port_row *row);
    /* Optional: likewise for a queue pair. */
    loom_qp_view (*view_qp)(const struct loom_qp *qp, loom_time now);
    /* Optional: writes the rows of messages that are left, and are in no queue pair. */
    void (*record_unfinished)(const struct loom_fabric *fabric);
    /* Optional: appends a line for each message that has failed or is stuck. */
    void (*explain)(const struct loom_fabric *fabric, loom_time now, GPtrArray *lines);
} loom_network_model;

extern const loom_network_model loom_packet_model, loom_flow_model, loom_hybrid_model,
    loom_sampling_model;
extern const loom_param loom_hybrid_params[];
/* Why the run cannot be sampled, or cannot have trains; or NULL. */
const char *loom_sampling_obstacle(const struct loom_fabric *fabric, loom_scenario *scenario);
const char *loom_hybrid_obstacle(const struct loom_fabric *fabric, loom_scenario *scenario);
