/* The facts about a run that the models' parameters may need; scenario/schema/param.h says how.
 * Each text completes the sentence "It needs ...". */
#pragma once

/* Of links. */
#define LOOM_IF_DAMAGE "a link that damages frames, by loss, ber or a marginal_link"

/* Of switches. */
#define LOOM_IF_LOSSLESS "a lossless class"
#define LOOM_IF_LOSSY "a lossy class"
#define LOOM_IF_LOSSY_DATA "data in a lossy class"
#define LOOM_IF_SHARED_POOL "a class without credits"
#define LOOM_IF_ECN_RAMP "kmin below kmax"

/* Of NICs. */
#define LOOM_IF_RECEIVE_BUFFER "a NIC whose received data can have to wait"
#define LOOM_IF_PORTS_MAY_FAIL "a NIC with several ports, and a fault that takes links down"
#define LOOM_IF_CNPS "a congestion control that takes CNPs"
#define LOOM_IF_CNP_INTERVAL "a congestion control that leaves the spacing of CNPs to the NIC"
#define LOOM_IF_CNP_DSCP "a congestion control that leaves the DSCP of CNPs to the NIC"
#define LOOM_IF_BASE_RTT "a window, selective repeat, or a congestion control that reads ACKs"
#define LOOM_IF_TIMEOUTS "timeouts"
#define LOOM_IF_EARLY_TIMEOUTS "early timeouts"
#define LOOM_IF_LATE_DATA "early timeouts, where packets take several paths"

/* Of jobs. */
#define LOOM_IF_CONNECTIONS "a job that keeps connections"
#define LOOM_IF_CLEARANCES "a job that uses NCCL"
#define LOOM_IF_GETS "a job that uses Get or GetReduce"
#define LOOM_IF_GET_REDUCE "a job that uses GetReduce"
#define LOOM_IF_SHARP "a job that uses SHARP"
