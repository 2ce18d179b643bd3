/* SPDX-License-Identifier: MIT */
/* Reads and writes one steering setting. Both can block. */
#pragma once

#include "host/steering-setting.h"

/* Only a queue's setting needs `link_name`. If that is NULL, or has passed to another interface, the setting
 * has gone. Reading returns FACT_*; writing gives -ENOENT for one that has gone. */
int steering_setting_read(const Kernel *kernel, const char *link_name, const SteeringSetting *setting,
                          char value[static SET_TEXT_MAX]) _must_check_;
int steering_setting_write(const Kernel *kernel, const char *link_name, const SteeringSetting *setting);
