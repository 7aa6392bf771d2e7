/* Reads rows of cells, as spreadsheets and scripts save them. Empty rows, and lines that start with
 * #, are skipped. */
#pragma once

#include "scenario/schema/setting.h"

typedef struct {
    loom_setting place;     /* the current row, to blame with loom_refuse */
    GPtrArray *cells;       /* the strings of the row last taken */
    char separator;         /* a space stands for any run of blanks */
    bool is_declared;       /* a first line such as sep=; gave the separator */
    bool is_literal;        /* a row of "" is not empty, and every # starts a comment */
    char *rest;             /* the text that is still to be read */
    unsigned lines_before;  /* lines of the file before `rest` */
    unsigned width;         /* cells in the row last taken */
    unsigned commented_row; /* the first line that was skipped for its # and is as wide; or 0 */
} loom_sheet;

/* `text`, from loom_read_text, is cut up as rows are taken. */
loom_sheet loom_sheet_begin(char *text, const char *path);
void loom_sheet_clear(loom_sheet *sheet);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_sheet, loom_sheet_clear)

/* Moves to the next row, if there is one. It must then be taken or skipped. */
bool loom_sheet_has_row(loom_sheet *sheet);
/* Returns a copy of the row's first line. */
char *loom_sheet_peek(const loom_sheet *sheet);
void loom_sheet_skip(loom_sheet *sheet);
/* Cuts the row into `cells`, without their quotes and outer blanks. */
bool loom_sheet_take(loom_sheet *sheet, GError **error);

/* The number in a cell of the column `name`, with a decimal point and no marks between thousands.
 * Returns NULL where it could mean two things. */
char *loom_sheet_number(const loom_sheet *sheet, const char *name, const char *cell,
                        GError **error);
