/* A fabric may be in parts, as when its rails have no spines above them. A program can run on it if
 * each message finds a path between the NICs that its library gives it. */
#pragma once

#include "workloads/job/job.h"

/* For the ranks as they are placed now. The program must be configured. */
bool loom_program_check_paths(const loom_job *job, GError **error);
