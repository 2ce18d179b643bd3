/* SPDX-License-Identifier: MIT */
#pragma once

/* What a placement is about. */
typedef enum SubjectKind {
        SUBJECT_DEVICE,
        SUBJECT_SERVICE,
        SUBJECT_UNKNOWN, /* A later daemon has sent a word that this program does not know. */
} SubjectKind;
