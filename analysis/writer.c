#include "analysis/writer.h"

#include "analysis/draft.h"
#include "analysis/hdf5_support.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    hid_t dataset, row_type;
    hsize_t written;
    GArray *pending; /* rows go out a whole chunk at a time */
} table_writer;

struct loom_writer {
    char *path, *draft;
    hid_t file;
    table_writer tables[LOOM_TABLE_COUNT];
    GError *error; /* the first */
};

/* Takes the result of an HDF5 call. */
static void check(loom_writer *writer, int64_t result) {
    if (result < 0 && !writer->error)
        loom_fail_to_write(&writer->error, writer->path);
}

/* With its first rows, so that a small table need not compress a whole chunk. */
static void create_table(loom_writer *writer, table_writer *own) {
    const loom_table *table = loom_table_of((loom_table_id)(own - writer->tables));
    g_auto(loom_hid) stored_type = H5Tcopy(own->row_type);
    g_auto(loom_hid) space = H5Screate_simple(1, &(hsize_t){0}, &(hsize_t){H5S_UNLIMITED});
    g_auto(loom_hid) naming = H5Pcreate(H5P_LINK_CREATE);
    g_auto(loom_hid) layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Tpack(stored_type);
    H5Pset_create_intermediate_group(naming, 1);
    H5Pset_chunk(layout, 1, &(hsize_t){MAX(own->pending->len, 1)});
    H5Pset_shuffle(layout);
    H5Pset_deflate(layout, 1);
    own->dataset =
        H5Dcreate2(writer->file, table->name, stored_type, space, naming, layout, H5P_DEFAULT);
    check(writer, own->dataset);
}

static void write_pending(loom_writer *writer, table_writer *own) {
    hsize_t count = own->pending->len, total = own->written + count;
    if (own->dataset < 0 && !writer->error)
        create_table(writer, own);
    if (count > 0 && !writer->error) {
        check(writer, H5Dset_extent(own->dataset, &total));
        g_auto(loom_hid) from = H5Screate_simple(1, &count, NULL);
        g_auto(loom_hid) to = H5Dget_space(own->dataset);
        check(writer, H5Sselect_hyperslab(to, H5S_SELECT_SET, &own->written, NULL, &count, NULL));
        check(writer,
              H5Dwrite(own->dataset, own->row_type, from, to, H5P_DEFAULT, own->pending->data));
    }
    own->written = total;
    g_array_set_size(own->pending, 0);
}

static void write_text(loom_writer *writer, const char *name, const char *text) {
    g_auto(loom_hid) type = loom_hdf5_text_type(strlen(text) + 1);
    g_auto(loom_hid) space = H5Screate(H5S_SCALAR);
    hid_t dataset =
        H5Dcreate2(writer->file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    check(writer, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text));
    check(writer, H5Dclose(dataset));
}

static void write_attribute(loom_writer *writer, const char *name, hid_t type, const void *value) {
    g_auto(loom_hid) space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(writer->file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    check(writer, H5Awrite(attribute, type, value));
    check(writer, H5Aclose(attribute));
}

static void write_text_attribute(loom_writer *writer, const char *name, const char *text) {
    g_auto(loom_hid) type = loom_hdf5_text_type(H5T_VARIABLE);
    write_attribute(writer, name, type, &text);
}

loom_writer *loom_writer_open(const char *path, const char *scenario, GError **error) {
    char *draft = loom_draft_begin(path, error);
    if (!draft)
        return NULL;
    g_autoptr(loom_writer) writer = g_new0(loom_writer, 1);
    writer->path = g_strdup(path);
    writer->draft = draft;
    loom_hdf5_start();
    g_auto(loom_hid) access = loom_hdf5_access();
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110); /* for its checksums */
    writer->file = H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    check(writer, writer->file);
    for (loom_table_id id = 0; id < LOOM_TABLE_COUNT; id++)
        writer->tables[id] = (table_writer){
            .dataset = H5I_INVALID_HID,
            .row_type = loom_hdf5_row_type(loom_table_of(id)),
            .pending = g_array_new(FALSE, FALSE, (guint)loom_table_of(id)->row_size)};
    write_text(writer, "scenario", scenario);
    check(writer, H5Fflush(writer->file, H5F_SCOPE_LOCAL)); /* a full disk shows before the run */
    return loom_writer_check(writer, error) ? g_steal_pointer(&writer) : NULL;
}

void loom_writer_take(loom_writer *writer, loom_table_id table, const void *row) {
    table_writer *own = &writer->tables[table];
    if (g_array_append_vals(own->pending, row, 1)->len == LOOM_CHUNK_ROWS)
        write_pending(writer, own);
}

bool loom_writer_check(const loom_writer *writer, GError **error) {
    if (writer->error)
        g_propagate_error(error, g_error_copy(writer->error));
    return !writer->error;
}

static void close_file(loom_writer *writer) {
    for (loom_table_id id = 0; id < LOOM_TABLE_COUNT; id++) {
        if (writer->tables[id].dataset >= 0)
            check(writer, H5Dclose(writer->tables[id].dataset));
        H5Tclose(writer->tables[id].row_type);
    }
    check(writer, H5Fclose(writer->file));
    writer->file = H5I_INVALID_HID;
}

bool loom_writer_finish(loom_writer *writer, loom_summary *summary, const char *path,
                        GError **error) {
    for (loom_table_id id = 0; id < LOOM_TABLE_COUNT; id++)
        write_pending(writer, &writer->tables[id]);
    g_autofree char *digest = g_strdup_printf("%016" PRIx64, summary->digest);
    g_autofree char *json = loom_summary_json(summary, NULL);
    write_text(writer, "summary", json);
    write_attribute(writer, "format_version", H5T_NATIVE_INT, &(int){LOOM_FORMAT_VERSION});
    write_attribute(writer, "sim_time_ps", H5T_NATIVE_INT64, &summary->outcome.sim_time);
    write_text_attribute(writer, "status", loom_status_name(summary->outcome.status));
    write_text_attribute(writer, "digest", digest);
    write_text_attribute(writer, "loomsim_version", LOOM_VERSION);
    close_file(writer);
    if (!loom_writer_check(writer, error))
        return false;
    g_autofree char *draft = g_steal_pointer(&writer->draft);
    return loom_draft_publish(draft, path, error);
}

void loom_writer_free(loom_writer *writer) {
    if (writer->file != H5I_INVALID_HID)
        close_file(writer);
    if (writer->draft)
        loom_draft_discard(writer->draft);
    for (loom_table_id id = 0; id < LOOM_TABLE_COUNT; id++)
        g_array_unref(writer->tables[id].pending);
    g_clear_error(&writer->error);
    g_free(writer->path);
    g_free(writer->draft);
    g_free(writer);
}
