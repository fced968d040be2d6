#include "model/io/pictures/exif.h"

#include <libexif/exif-data.h>

#include "base/text.h"

int rn_exif_orientation(const uint8_t *tiff, size_t size) {
    rs_text marked = {0};
    rs_text_add_bytes(&marked, RN_EXIF_MARK, sizeof RN_EXIF_MARK);
    rs_text_add_bytes(&marked, (const char *)tiff, size);
    ExifData *exif = exif_data_new_from_data((const unsigned char *)marked.data, marked.size);
    rs_text_free(&marked);
    /* The second directory may have an orientation too, which is the thumbnail's. */
    const ExifEntry *entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    bool is_short = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort);
    int orientation = is_short ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
    exif_data_unref(exif);
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}
