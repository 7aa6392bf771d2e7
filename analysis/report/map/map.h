/* A *map* is a picture of a fabric that stays small however large the fabric is. Its nodes are
 * gathered in *boxes*, in which each is a square *cell*, and all links between two boxes are one
 * *bundle*. A small fabric has a box for each switch. A larger one has a box for each rail or pod.
 *
 * Tiers are rows of boxes, with the hosts at the bottom. A fabric whose hosts forward, such as a
 * torus, has only routers, and its boxes stand in a ring. So do a dragonfly's groups. */
#pragma once

#include "analysis/report/map/wiring.h"
#include "analysis/report/page.h"

enum { LOOM_NO_RAIL = -1, LOOM_MAP_WIDTH = 1120 };
#define LOOM_NO_BOX G_MAXUINT

typedef struct {
    loom_tier tier;
    GArray *nodes; /* of guint */
    int rail;      /* that all its nodes are on, or LOOM_NO_RAIL */
    double order;  /* from left to right; once its tier is whole, its place in (0, 1) */
    guint rows;    /* of cells; at first 0, unless they stand for rails or for a torus's rows */
    guint columns;
    guint nodes_in_cell;
    bool has_rows_of_rails;
    bool is_upright; /* its label reads upwards */
    char *label;
    int cell; /* its side. This and the rest are pixels */
    int left;
    int top;
    int width;
    int height;
} loom_box;

typedef struct {
    guint boxes[2];
    guint links; /* how many it has */
} loom_bundle;

typedef struct {
    const loom_map_wiring *wiring;
    GPtrArray *boxes; /* of loom_box, tier by tier and from left to right */
    GArray *bundles;  /* of loom_bundle */
    guint *box_of;    /* by node, or LOOM_NO_BOX */
    guint *bundle_of; /* by link; LOOM_NO_BOX for one that stays in a box */
    int *rail_of;     /* by node: for a leaf, which of its hosts' leaves it is */
    int rails;        /* the most leaves that a host has */
    bool is_ring;
    int height; /* pixels */
} loom_map;

/* A colour of a map, for the values from `least` up to the next shade's. */
typedef struct {
    double least;
    const char *colour;
    const char *name; /* NULL for a range of shares, which names itself */
    const char *sign; /* drawn in the cell, for those who cannot tell colours apart; or NULL */
} loom_shade;

/* What a map shows. A cell or a bundle has the greatest value of its members. */
typedef struct {
    const char *title;
    const char *caption;
    const loom_shade *shades; /* rising, up to one with no colour */
    const double *of_node;
    const double *of_link; /* shares of the time; or NULL, and the nodes' values are mere ranks */
} loom_painting;

/* boxes.c. It sorts the wiring's links, and the wiring must outlive it. */
loom_map *loom_map_new(loom_map_wiring *wiring);
void loom_map_free(loom_map *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_map, loom_map_free)

static inline loom_box *loom_map_box(const loom_map *self, guint index) {
    return self->boxes->pdata[index];
}

static inline guint loom_box_node(const loom_box *box, guint index) {
    return g_array_index(box->nodes, guint, index);
}

/* labels.c: once the boxes have their sizes. One whose label stands upright grows taller. */
enum { LOOM_LETTER_WIDTH = 7 }; /* pixels */
void loom_map_label_tier(const loom_map *map, loom_tier tier);

/* geometry.c */
enum { LOOM_BOX_PADDING = 4, LOOM_BOX_LABEL = 17, LOOM_MAP_MARGIN = 104 /* for tiers' names */ };
void loom_map_place_boxes(loom_map *self);
/* Of the box's node at this index. Cells are counted down each column in turn. */
guint loom_box_cell_of(const loom_box *box, guint index);

/* drawing.c */
void loom_page_map(loom_page *page, const loom_map *map, const loom_painting *painting);
