/* SPDX-License-Identifier: MIT */
#pragma once

#define BUS_NAME "org.numatune.Manager1"
#define BUS_PATH "/org/numatune/Manager1"
#define BUS_MANAGER_INTERFACE "org.numatune.Manager1"
#define BUS_DEVICE_INTERFACE "org.numatune.Device1"
#define BUS_SERVICE_INTERFACE "org.numatune.Service1"
#define BUS_IRQBALANCE_INTERFACE "org.numatune.Irqbalance1"
#define BUS_TRIAL_INTERFACE "org.numatune.Trial1"
#define BUS_ERROR_BAD_RULES "org.numatune.Error.BadRules"
#define BUS_ERROR_NO_SUCH_RULE "org.numatune.Error.NoSuchRule"
#define BUS_ERROR_NO_SUCH_NAME "org.numatune.Error.NoSuchName"
#define BUS_ERROR_FAILED "org.numatune.Error.Failed"
