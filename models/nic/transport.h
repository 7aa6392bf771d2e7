/* What a transport must provide. It is the only header of the NIC that a transport includes.
 *
 * The NIC keeps each queue pair's messages, runs its congestion control, paces it, and gives it
 * turns on the link. It answers marks and probes, and writes the messages' rows. A transport does
 * the rest: it says what each packet is, and what follows when one arrives.
 *
 * The two speak through the queue pair's send window (send_window.h):
 * - The NIC calls `transmit` only while window.next is below window.limit, or window.resend is
 *   set. The hook sends one packet: loom_sender_take_next, loom_sender_make_packet and then
 *   loom_sender_emit. It reports a single resend with loom_sender_count_resend.
 * - A message is complete once window.acked has passed its last packet.
 * - To wait for a receiver's or its own permission, a transport calls loom_qp_permit.
 * - A run does not stall while a deadline is pending, so a transport that retries must in the end
 *   give up, with loom_qp_fail.
 *
 * The receiving end counts each byte once, with loom_receiver_accept_bytes. It hands each message
 * to loom_host_deliver, once and in order, before the sender can learn that it is complete. It must
 * not read the message that a duplicate points to, which may be gone. Both ends run the transport
 * that the sender chose. A hook may touch only its own NIC, as the other end may be on another
 * thread.
 *
 * To add one, write its file and put its loom_reliability in models/transport/list.c.
 * tests/unit/toy_transport.c is a small one that its receivers drive. */
#pragma once

#include "models/nic/pacing.h"
#include "models/nic/receiver.h"
#include "models/nic/sender.h"

/* What a message takes if nothing is lost. */
typedef struct {
    uint64_t packets;
    uint64_t payload_bytes; /* with any parity */
} loom_first_pass;

/* One try to reach a receiver that has not answered. */
typedef struct {
    loom_time after;     /* since the first loss; LOOM_NEVER if it waits for ever */
    bool is_windowed;    /* it sends nothing new meanwhile */
    const char *failure; /* why it gives up then, in place of trying; or NULL */
} loom_retry;

/* `transmit` is required, and so are the hooks that its own packets and timers lead to. The rest
 * may be NULL. Each flag is safe to leave false. */
typedef struct loom_transport {
    /* Bytes of private state, which start as zeros. */
    size_t nic_size;       /* loom_nic_state */
    size_t sender_size;    /* loom_qp.state */
    size_t receiver_size;  /* loom_receiver.state */
    size_t extension_size; /* that it keeps in a packet's, behind the congestion control's header */

    /* The NIC runs nic.cc, nic.entropy and any admission scheme for it. Otherwise it sends at line
     * rate on one source port, and nic.cc draws a warning. */
    bool has_congestion_control;
    /* It serves a congestion control that reads ACKs, which is otherwise refused. To do so it keeps
     * window.awaited, calls loom_receiver_read_extension and moves the extension onto the ACK, and
     * copies receiver->echo there. It passes ACKs and losses to loom_sender_note_ack and the
     * control's on_loss. transport/rc/ does all this. */
    bool reports_acks;
    /* No packet of a queue pair is left in the fabric once it closes, unless it has set
     * loom_qp.spares_receiver. Otherwise receivers last for the run, to know late duplicates. */
    bool closes_receivers;
    /* Its PSNs count through a queue pair's messages, and only a message's last packet names it.
     * Captures and traces of delay rely on that. */
    bool is_sequenced;
    /* It gives a queue pair LOOM_QP_TRANSPORT itself, before that first needs more than a rate. */
    bool may_use_fast_path;

    /* Settings. */

    void (*declare)(loom_schema *schema);
    /* Reads its own keys into config->own. It may read loom_window_params, and set the config's
     * has_timeouts, title, implied, tolerates_reordering and acts_on_trims. */
    bool (*configure)(loom_qp_config *config, const loom_fabric_config *fabric, loom_layers layers,
                      GError **error);
    /* For a config that the run uses: establishes the facts that keys need, and warns. */
    void (*review)(const loom_qp_config *config, loom_scenario *scenario, bool has_packets);

    /* The sending end. */

    void (*open)(loom_nic *nic, loom_qp *qp, const loom_message *first);
    void (*close)(loom_qp *qp);
    /* Without it, a message takes packets of the MTU. */
    loom_first_pass (*measure)(const loom_qp *qp, const loom_message *message);
    /* qp->newest has just been queued. */
    void (*on_post)(loom_nic *nic, loom_qp *qp);
    void (*transmit)(loom_nic *nic, loom_qp *qp);
    /* An ACK, a NAK or an echo. Returns whether the queue pair may now send sooner or later than it
     * was going to. The NIC discards the packet afterwards. */
    bool (*on_reply)(loom_nic *nic, loom_qp *qp, const loom_packet *packet);
    /* The time given to loom_qp_set_deadline has come. */
    void (*on_deadline)(loom_nic *nic, loom_qp *qp);

    /* Hybrid fidelity has carried all packets below window.next, and has had them acknowledged. The
     * transport goes on from there, at both ends. `far` is the receiver's NIC. */
    void (*take_over)(loom_nic *nic, loom_qp *qp, loom_nic *far);

    /* Flow fidelity needs it for outages, and calls it with no state of the transport's. */
    loom_retry (*plan_retry)(const loom_nic *nic, const loom_qp *qp, uint32_t earlier_tries);

    /* The receiving end, which the NIC opens at its first packet. */

    void (*accept)(loom_nic *nic, loom_receiver *receiver);
    void (*release)(loom_receiver *receiver);
    /* It must discard the packet, or move its extension onto a reply. */
    void (*on_data)(loom_nic *nic, loom_receiver *receiver, const loom_packet *packet);
    /* A time given to loom_receiver_wake_at has come. */
    void (*on_receiver_timer)(loom_nic *nic, loom_receiver *receiver);

    /* The whole NIC. */

    /* The header of its data, which a switch has trimmed. It comes in a class of its own, so it
     * cannot open a receiver. Without this hook, the header is dropped too. */
    void (*on_trimmed)(loom_nic *nic, const loom_packet *header);
    /* A control or offloaded packet, at either end. It must discard the packet. */
    void (*on_control)(loom_nic *nic, const loom_packet *packet);
    /* A time given to loom_nic_wake_at has come. */
    void (*on_nic_timer)(loom_nic *nic, void *state);
    void (*clear_nic)(void *state);

    /* For a run that does not finish. */

    /* Completes "flow A->B ...", or returns NULL for "is stuck". */
    const char *(*why_stuck)(const loom_qp *qp);
    /* How often it has gone back and gained nothing, if that is a livelock and it last did so
     * after `since`; or else 0. */
    int64_t (*livelocked_restarts)(const loom_qp *qp, loom_time since);
} loom_transport;

/* A value of nic.reliability. A transport may have several. */
typedef struct loom_reliability {
    loom_alternative head; /* its name, and any keys of the group with that name */
    const loom_transport *transport;
} loom_reliability;

/* Their heads, up to a NULL. */
extern const loom_alternative *const loom_reliabilities[];
/* The names of the default, and of the default where packets are sprayed or trimmed. */
extern const char loom_usual_reliability[], loom_reliability_for_disorder[];
