/* Posts a job's list of flows, each at its time or trigger, and on a queue pair of its own. */
#pragma once

#include "workloads/job.h"

/* Makes a client for each rank that sends or activates a trigger, and returns the number that send.
 */
uint32_t loom_flow_players_launch(const loom_job *job, loom_placer *place, void *context);
