/* Weeks of training, failure by failure. Times are seconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double step_time, steps;
    double mttf; /* of the whole job; may be INFINITY */
    double checkpoint_cost, restart_time;
    uint64_t seed;
} loom_long_run;

typedef struct {
    double interval;                          /* of work between checkpoints: whole steps */
    double ettr, ettr_p5, ettr_p95;           /* productive time over all time */
    double time, time_p5, time_p95, failures; /* the first is INFINITY if it never ends */
    uint32_t trials;
    bool is_extrapolated; /* each trial was cut short, and its pace carried on */
    double formula;       /* arXiv:2410.21680's ETTR; NAN where it does not hold */
} loom_forecast;

loom_forecast loom_forecast_of(const loom_long_run *run, double interval);

/* The optimum for exponential failures (Daly, 2006). */
double loom_best_interval(const loom_long_run *run);
