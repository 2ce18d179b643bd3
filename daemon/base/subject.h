/* SPDX-License-Identifier: MIT */
#pragma once

/* What a placement is about. */
typedef enum SubjectKind {
        SUBJECT_DEVICE,
        SUBJECT_SERVICE,
} SubjectKind;
