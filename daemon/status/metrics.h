/* SPDX-License-Identifier: MIT */
#pragma once

#include "status/status.h"

/* Writes Prometheus's text format. `time` is the wall clock's. The caller checks the file for errors. */
int status_write_metrics(const Status *status, usec_t time, FILE *file);
