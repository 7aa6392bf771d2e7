/* One simulation: assembled from a scenario (assembly.c), then driven to its end (simulation.c).
 *
 * The kernel runs the nodes in stretches. Between two, *actors* may look at the whole fabric and
 * change it: they sample, inject faults, start jobs and test for the end. Each says when it is next
 * due, and no stretch runs past that. When they act follows from the models' state alone, so
 * neither the kernel nor the length of a stretch changes a result. */
#pragma once

#include "analysis/summary/summary.h"
#include "models/fabric/controller.h"
#include "models/fabric/injector.h"
#include "models/probes/counters.h"
#include "models/probes/overview.h"
#include "models/probes/probes.h"
#include "sim/kernel/kernel.h"
#include "workloads/job/scheduler.h"

typedef struct {
    uint32_t threads;
    bool force_threads;
    bool verify;
    bool only_inspected; /* it will not be started */
    bool has_series; /* someone keeps its rows, so counters and the overview are worth sampling */
    bool needs_packets;                /* whatever its fidelity, as an earlier try has shown */
    void (*expect_heap)(size_t bytes); /* as in loomsim_options */
} loom_run_options;

/* The settings at the top of a scenario. */
typedef struct {
    int64_t seed;
    loom_time stop_time; /* or LOOM_AUTO */
    loom_time stall_time;
    loom_time notice_delay;
    loom_time schedule_interval;
    bool compare_alone;
} loom_run_config;

typedef struct {
    loom_run_options options;
    loom_run_config config;
    const loom_network_model *model;
    const char *why_no_trains; /* if the sampler has taken their place; or NULL */
    loom_graph *graph;
    GArray *overrides; /* of loom_override */
    loom_routes *routes;
    GPtrArray *jobs;
    GPtrArray *alone;     /* the one job that is to run, or NULL for all */
    double planned_bytes; /* of payload, roughly; for the progress bar */
    loom_fabric *fabric;
    loom_kernel *kernel;
    loom_record_sink sink;

    /* The actors. */
    loom_counters counters;
    loom_injector injector;
    loom_scheduler scheduler;
    loom_controller controller;
    loom_probes *probes;
    loom_overview overview;
    loom_time next_check;      /* for the end, or a stall */
    loom_time next_inspection; /* for a plug-in's breach of a rule */

    bool ended;
    loom_outcome outcome; /* once it has */
} loom_simulation;

/* Every key of a scenario. */
loom_schema *loom_full_schema(const loom_catalog *catalog);

/* The scenario and the catalog must outlive it. */
loom_simulation *loom_simulation_new(loom_scenario *scenario, const loom_catalog *catalog,
                                     loom_run_options options, GError **error);
/* Whether hybrid fidelity could run it, and would not leave it to packets. */
bool loom_simulation_suits_hybrid(const loom_simulation *self, loom_scenario *scenario);
void loom_simulation_free(loom_simulation *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_simulation, loom_simulation_free)

/* Start once, advance until `ended`, then conclude. Each advance does a few milliseconds' work, on
 * events before `until`. Concluding before the end marks the run as interrupted. Errors are broken
 * invariants. */
void loom_simulation_start(loom_simulation *self, loom_record_sink rows);
bool loom_simulation_advance(loom_simulation *self, loom_time until, GError **error);
bool loom_simulation_conclude(loom_simulation *self, GError **error);
/* Whether every job has started and finished, though the run may not have ended yet. */
bool loom_simulation_has_no_more_work(const loom_simulation *self);

/* Before its start: runs only this job of another simulation, where and when it ran there. */
void loom_simulation_keep_only(loom_simulation *self, const loom_job *like);

/* From 0 to 1. */
double loom_simulation_progress(const loom_simulation *self);

/* Why a stalled or failed run did not finish. */
char *loom_simulation_explain(const loom_simulation *self);
