/* A host as a node: its NIC, and its part of each job. */
#pragma once

#include "models/nic.h"

typedef struct {
    loom_host host;
    loom_nic nic;
    uint32_t job_count;
    loom_client *clients[]; /* by job, or NULL */
} loom_server;

loom_server *loom_server_new(const loom_blueprint *blueprint, uint32_t id, uint32_t job_count,
                             const loom_nic_plan *nic);
void loom_server_free(loom_server *server);

/* Takes the client, and has it woken at its start. */
void loom_server_admit(loom_server *server, loom_client *client);
