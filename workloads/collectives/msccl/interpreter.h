/* Runs one rank's part of a schedule. */
#pragma once

#include "workloads/collectives/msccl/schedule.h"
#include "workloads/tasks/communication.h"

/* In the index of a message's tag. No library sets it. */
#define LOOM_MSCCL_MESSAGE (UINT64_C(1) << 60)

/* Returns whether it is done already. */
bool loom_msccl_start(loom_activity *activity, const loom_msccl *schedule);

/* These are as in loom_library_ops. */
void loom_msccl_acknowledged(const loom_message *message);
void loom_msccl_received(loom_rank *rank, const loom_message *message);
void loom_msccl_explain(const loom_activity *activity, GString *text);
void loom_msccl_abandon(loom_activity *activity);
