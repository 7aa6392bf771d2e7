/* Posts a job's list of flows, each at its time and on a queue pair of its own. */
#pragma once

#include "workloads/job.h"

/* Makes a client for each rank that sends, and returns their number. Sorts the flows. */
uint32_t loom_flow_players_launch(const loom_job *job, loom_placer *place, void *context);
