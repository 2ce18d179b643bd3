/* SPDX-License-Identifier: MIT */
/* Asks PID 1 about units. This blocks. */
#pragma once

#include <systemd/sd-bus.h>

#include "workloads/unit-settings.h"

#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER "org.freedesktop.systemd1.Manager"
/* It is there before the system bus and without it, but only for root. */
#define SYSTEMD_PRIVATE_ADDRESS "unix:path=/run/systemd/private"

bool pid1_is_systemd(const Kernel *kernel);
int pid1_connect(sd_bus **ret);
/* Fills in all but the name. */
int pid1_read_settings(sd_bus *bus, const Kernel *kernel, UnitSettings *settings);
