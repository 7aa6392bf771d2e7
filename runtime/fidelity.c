/* The list of network models. */
#include "runtime/fidelity.h"

static const loom_network_model *const models[] = {&loom_packet_model, &loom_flow_model,
                                                   &loom_hybrid_model};

const loom_param loom_fidelity_params[] = {
    {.name = "fidelity",
     .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"packet", "flow", "hybrid", NULL},
     .fallback = "packet",
     .help = "What the simulation follows. packet: every packet, exactly. hybrid: trains of "
             "packets where flows contend, and steady rates where they do not. flow: whole "
             "messages, at max-min fair rates, for screening large jobs."},
    {0}};

const loom_network_model *loom_fidelity_read(loom_setting *root, GError **error) {
    int choice;
    return loom_read(root, loom_fidelity_params, &choice, error) ? models[choice] : NULL;
}
